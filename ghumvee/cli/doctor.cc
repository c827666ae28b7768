#include "ghumvee/cli/doctor.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/requirements.h"

namespace mvee {
namespace {

constexpr const char* kDoctorUsage = "mvee doctor [--json]";

struct Examination {
  std::string kernel;
  int cores = 0;
  std::vector<Feature> features;
  bool can_run = false;
};

Examination examine() {
  utsname system{};
  uname(&system);
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  Examination found{system.release, CPU_COUNT(&cores), try_features()};
  found.can_run = std::ranges::all_of(found.features, [](const Feature& feature) {
    return feature.obstacle.empty() || feature.loss != nullptr;
  });
  return found;
}

const char* loss_of(const Feature& feature) {
  return feature.loss != nullptr ? feature.loss : "mvee cannot run";
}

std::string as_text(const Examination& found) {
  std::string text = fmt::format("Linux {}, cores: {}\n\n", found.kernel, found.cores);
  for (const Feature& feature : found.features) {
    const bool available = feature.obstacle.empty();
    text += fmt::format("{:<8}{:<18}to {}\n", available ? "ok" : "missing", feature.name,
                        feature.purpose);
    if (!available)
      text += fmt::format("{:<26}{}, so {}\n", "", feature.obstacle, loss_of(feature));
  }
  if (found.cores < 2) text += "\nWith one core the variants take turns, which doubles the time.\n";
  return text + (found.can_run ? "\nmvee can run here.\n" : "\nmvee cannot run here.\n");
}

std::string as_json(const Examination& found) {
  nlohmann::json json = {
      {"schema", 1}, {"kernel", found.kernel}, {"cores", found.cores}, {"can_run", found.can_run}};
  for (const Feature& feature : found.features) {
    nlohmann::json& entry = json["features"][feature.name];
    entry = {{"available", feature.obstacle.empty()},
             {"required", feature.loss == nullptr},
             {"purpose", feature.purpose},
             {"without", loss_of(feature)}};
    if (!feature.obstacle.empty()) entry["obstacle"] = feature.obstacle;
  }
  return json.dump(2) + '\n';
}

void show(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  check(std::fflush(stdout), "write to standard output");
}

}  // namespace

int doctor(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (argument == "--json") continue;
    if (argument != "--help" && argument != "-h") {
      throw Failure(fmt::format("unknown argument '{}'; usage: {}", argument, kDoctorUsage));
    }
    show(fmt::format("Shows what this kernel and CPU allow.\n\nUsage: {}\n", kDoctorUsage));
    return 0;
  }
  const Examination found = examine();
  show(arguments.empty() ? as_text(found) : as_json(found));
  return found.can_run ? 0 : kExitFailure;
}

}  // namespace mvee
