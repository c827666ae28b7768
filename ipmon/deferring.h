// The leader's use of the queue in replication/deferred_writes.h.
#pragma once

#include "ipmon/thread_block.h"

namespace mvee::ipmon {

// For a call that has been logged. True if it is now in the queue, and `result` is what it returns.
bool defer_write(ThreadBlock& thread, const syscalls::Call& call, const syscalls::Arguments& args,
                 int64_t& result);

// Whether the queue can stay unsent while this call, which has no effect, runs.
bool may_overtake_writes(const syscalls::Call& call);

}  // namespace mvee::ipmon
