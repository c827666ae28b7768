#include "tests/e2e/harness/report.h"

#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/harness/scratch.h"

namespace mvee::test {
namespace {

using Json = nlohmann::json;

template <class Value>
void read_optional(const Json& object, const char* key, Value& value) {
  if (object.contains(key) && !object[key].is_null()) object[key].get_to(value);
}

Report::Gap read_gap(const Json& json) {
  Report::Gap gap{.code = json.at("code")};
  read_optional(json, "path", gap.path);
  return gap;
}

Report::Divergence read_divergence(const Json& json) {
  Report::Divergence divergence{.effect_performed = json.at("effect_performed")};
  read_optional(json, "call", divergence.call);
  read_optional(json, "argument", divergence.argument);
  read_optional(json, "hint", divergence.hint);
  read_optional(json, "offset", divergence.offset);
  for (const Json& variant : json.at("variants")) divergence.pids.push_back(variant.at("pid"));
  return divergence;
}

}  // namespace

std::vector<std::string> Report::gap_codes() const {
  std::vector<std::string> codes;
  codes.reserve(gaps.size());
  for (const Gap& gap : gaps) codes.push_back(gap.code);
  return codes;
}

Report read_report(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || status.st_size == 0) return {};
  const std::string text = read_file(path);
  const Json json = Json::parse(text);
  Report report{.text = text,
                .mode = status.st_mode & ALLPERMS,
                .schema = json.at("schema"),
                .result = json.at("result"),
                .exit_status = json.at("exit_status"),
                .variants = json.at("variants"),
                .layout = json.at("layout"),
                .threads = json.at("threads"),
                .ipmon = json.at("ipmon"),
                .policy = json.at("policy"),
                .monitored = json.at("calls").at("monitored"),
                .in_process = json.at("calls").at("in_process")};
  for (const Json& gap : json.at("gaps")) {
    if (gap.at("code") != "no-ipmon") report.gaps.push_back(read_gap(gap));
  }
  for (const Json& divergence : json.at("divergences")) {
    report.divergences.push_back(read_divergence(divergence));
  }
  return report;
}

}  // namespace mvee::test
