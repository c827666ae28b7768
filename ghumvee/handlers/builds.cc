#include "ghumvee/handlers/builds.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <filesystem>

#include "ghumvee/handlers/load.h"

namespace mvee {

void choose_builds(Run& run, const Command& command) {
  const std::map<unsigned, std::string>& chosen = run.settings.variant_programs;
  if (chosen.empty()) return;
  for (unsigned variant = 0; variant < run.size(); ++variant) {
    const std::string& path = chosen.contains(variant) ? chosen.at(variant) : command.path;
    const auto refusal = [&](const std::string& reason) {
      return Failure(fmt::format("cannot run {} as variant {}: {}", path, variant, reason),
                     kExitCannotExecute);
    };
    const auto code = run.code.get(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
    if (!code) {
      throw refusal(fmt::format("--variant-exec needs a readable {} ELF program for every variant",
                                syscalls::abi::kNative.name));
    }
    if (run.settings.require_pie && !is_movable(*code)) {
      throw refusal("it is not position-independent, and --require-pie is set");
    }
    run.variants[variant].build = std::filesystem::absolute(path);
  }
}

bool is_leaders_build(const Run& run, const Descriptor& file) {
  const std::string& build = run.variants[0].build;
  struct stat executed {};
  struct stat named {};
  return !build.empty() && fstat(file.get(), &executed) == 0 && stat(build.c_str(), &named) == 0 &&
         FileId::of(executed) == FileId::of(named);
}

bool builds_overlap(const Thread& thread) {
  const std::vector<Build>& builds = thread.space().builds;
  for (size_t first = 0; first < builds.size(); ++first) {
    for (size_t second = 0; second < first; ++second) {
      if (builds[first].image.overlaps(builds[second].image)) return true;
    }
  }
  return false;
}

bool protects_own_build(const Thread& thread, unsigned variant) {
  const std::vector<Build>& builds = thread.space().builds;
  const syscalls::Arguments args = thread.args(variant);
  return !builds.empty() && thread.task(variant).registers.call_number() == SYS_mprotect &&
         args[2] == PROT_READ && builds[variant].image.contains(args[0], args[1]);
}

}  // namespace mvee
