// Every row, as a constant. Evaluating it takes the compiler a while, so code that only looks
// calls up at run time should include lookup.h instead.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "syscalls/abi/names.h"
#include "syscalls/table/checks.h"
#include "syscalls/table/clocks.h"
#include "syscalls/table/descriptors.h"
#include "syscalls/table/emulated.h"
#include "syscalls/table/fcntl.h"
#include "syscalls/table/files.h"
#include "syscalls/table/ioctl.h"
#include "syscalls/table/ioctl_sockets.h"
#include "syscalls/table/ipc.h"
#include "syscalls/table/memory.h"
#include "syscalls/table/mounts.h"
#include "syscalls/table/prctl.h"
#include "syscalls/table/processes.h"
#include "syscalls/table/refusals.h"
#include "syscalls/table/row.h"
#include "syscalls/table/security.h"
#include "syscalls/table/signals.h"
#include "syscalls/table/sockets.h"
#include "syscalls/table/system.h"
#include "syscalls/table/waiting.h"

namespace mvee::syscalls {
namespace table {

// A counting sort: stable, and cheap enough for the compiler's budget.
template <size_t... Sizes>
consteval std::array<Call, (Sizes + ...)> sorted_by_number(const Call (&... families)[Sizes]) {
  const std::span<const Call> all[] = {families...};
  std::array<size_t, kNumberLimit + 1> next{};
  for (const auto family : all) {
    for (const Call& call : family) ++next[call.number + 1];
  }
  for (size_t number = 1; number < next.size(); ++number) next[number] += next[number - 1];
  std::array<Call, (Sizes + ...)> sorted{};
  for (const auto family : all) {
    for (const Call& call : family) sorted[next[call.number]++] = call;
  }
  return sorted;
}

}  // namespace table

inline constexpr std::array kCalls = table::sorted_by_number(
    table::kDescriptorCalls, table::kFileCalls, table::kPollingCalls, table::kFutexCalls,
    table::kSocketCalls, table::kSocketOptionCalls, table::kMemoryCalls, table::kProcessCalls,
    table::kCredentialCalls, table::kSchedulingCalls, table::kSignalCalls, table::kClockCalls,
    table::kIpcCalls, table::kFcntlCalls, table::kPrctlCalls, table::kTerminalRequests,
    table::kFileRequests, table::kSocketRequests, table::kUnknownRequest, table::kMountCalls,
    table::kQuotaCalls<nr::quotactl>, table::kQuotaCalls<nr::quotactl_fd>, table::kSecurityCalls,
    table::kSystemCalls, table::kEmulatedCalls, table::kRefusedCalls);

static_assert(table::first_to_break(kCalls, table::lengths_refer_to_sizes) == -1);
static_assert(table::first_to_break(kCalls, table::fields_fit) == -1);
static_assert(table::first_to_break(kCalls, table::selectors_are_compared) == -1);
static_assert(table::first_to_break(kCalls, table::refusal_is_explained) == -1);
static_assert(table::first_to_break(kCalls, table::can_carry_the_key) == -1);
static_assert(table::first_badly_grouped(kCalls) == -1);

}  // namespace mvee::syscalls
