#include "ghumvee/lockstep/impossible_calls.h"

#include "syscalls/codec/reading.h"

namespace mvee {
namespace {

using syscalls::Kind;

bool has_invalid_number(const Arrival& arrival) {
  const syscalls::Arguments& values = arrival.record.arguments();
  for (unsigned index = 0; index < values.size(); ++index) {
    const syscalls::Argument& argument = arrival.call->args[index];
    if (argument.kind == Kind::Int && static_cast<uint32_t>(values[index]) > argument.limit)
      return true;
    if (argument.kind == Kind::SignalMask && values[index] != 0 &&
        values[argument.count_argument] != syscalls::abi::kSignalMaskSize) {
      return true;
    }
  }
  return false;
}

// The kernel would answer EFAULT, unless the buffer began low enough in the address space, which is
// not for the layout to decide. The codec cuts a length down, so the registers tell more.
bool has_absurd_length(const Thread& thread, const Difference& difference) {
  const syscalls::Argument& argument = thread.call().args[difference.argument];
  if (!difference.offset || argument.count != syscalls::Count::Argument) return false;
  const uint64_t count =
      syscalls::codec::scalar(thread.call(), thread.args(), argument.count_argument);
  if (argument.kind != Kind::IoVector) return count >= replication::kTiB;
  std::vector<syscalls::abi::IoVector> parts(std::min(count, syscalls::abi::kIoVectorMax));
  thread.memory(0).read(thread.args()[difference.argument], parts.data(),
                        parts.size() * sizeof parts[0]);
  return std::ranges::any_of(parts,
                             [](const auto& part) { return part.length >= replication::kTiB; });
}

}  // namespace

int error_in_every_variant(const Thread& thread, const Difference& difference) {
  const auto is_invalid = [&](const Arrival& arrival) {
    return arrival.call == &thread.call() && has_invalid_number(arrival);
  };
  if (std::ranges::all_of(thread.arrivals, is_invalid)) return EINVAL;
  return has_absurd_length(thread, difference) ? EFAULT : 0;
}

}  // namespace mvee
