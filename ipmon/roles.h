// The two sides of an in-process call.
#pragma once

#include "ipmon/thread_block.h"

namespace mvee::ipmon {

// Returns the call's row if some level lets IP-MON take it.
const syscalls::Call* find_relaxed_call(uint64_t number, const syscalls::Arguments& args);

// Each returns false to trap at the original site instead. That is also how a follower reports
// that it disagrees with the leader: GHUMVEE finds it stopped before an entry that it has not read.
bool lead(ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args, int64_t& result);
bool follow(ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args, int64_t& result);

}  // namespace mvee::ipmon
