#include "ghumvee/cli/isa_limits.h"

#include <fmt/core.h>

#include "ghumvee/arch/processor.h"
#include "ghumvee/base/error.h"
#include "ghumvee/policy/names.h"
#include "syscalls/abi/layouts.h"

namespace mvee {

using syscalls::abi::kNative;

bool has_usual_address_space() {
  // The first stack lies at the top.
  const auto stack = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  errno = ENOTSUP;
  return sysconf(_SC_PAGESIZE) == syscalls::abi::kPageSize && stack > kNative.user_space_end / 2;
}

std::optional<Gap> fit_to_isa(Options& options) {
  if (kHasIpmon) return std::nullopt;
  if (!has_usual_address_space()) {
    throw Failure(fmt::format("on {}, mvee needs a kernel with 4 KiB pages and 48-bit addresses",
                              kNative.name));
  }
  Settings& settings = options.settings;
  if (settings.demands_agents()) {
    throw Failure(fmt::format("--threads {} works only on x86-64; use --threads serial",
                              name(settings.threads)));
  }
  for (const Probe& probe : options.debug.probes) {
    if (probe.kind == Probe::Kind::Break) continue;
    throw Failure("--watch and --hardware-break work only on x86-64; --break works here too");
  }
  const bool wants_ipmon = settings.widest_level() != syscalls::Level::Off;
  settings.threads = ThreadMode::Serial;
  settings.ipmon = syscalls::Level::Off;
  settings.relax_temporal = 0;
  if (!wants_ipmon) return std::nullopt;
  return Gap{"no-ipmon", kNative.name,
             "IP-MON exists only for x86-64, so every call goes through ptrace"};
}

}  // namespace mvee
