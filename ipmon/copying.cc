#include "ipmon/copying.h"

#include "ipmon/checker.h"

namespace mvee::ipmon {

bool copy_inputs(const ThreadBlock& thread, const syscalls::Call& call,
                 const replication::Entry& request, InputCopies& copies) {
  if (!copies.fill() || copies.has_faulted()) return false;
  // Where threads run in parallel, the input may have changed since it was recorded.
  return thread.clocks == nullptr || is_call_in(request, thread, &call, copies.arguments());
}

}  // namespace mvee::ipmon
