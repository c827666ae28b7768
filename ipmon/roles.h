// The two sides of an in-process call.
#pragma once

#include "ipmon/thread_block.h"

namespace mvee::ipmon {

// Returns the call's row if some level lets IP-MON take it.
const syscalls::Call* find_relaxed_call(uint64_t number, const syscalls::Arguments& args);

// Many hot calls, such as `getpid`, spare the walks over a row.
constexpr bool has_arguments(const syscalls::Call& call) {
  return call.args[0].kind != syscalls::Kind::Unused;
}

// Each returns false to trap at the original site instead. That is also how a follower reports
// that it disagrees with the leader: GHUMVEE finds it stopped before an entry that it has not read.
bool lead(ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args, int64_t& result);
bool follow(ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args, int64_t& result);
// Precondition: is_plain_file_mapping.
bool map_lent_file(ThreadBlock& thread, const syscalls::Arguments& args, int64_t& result);

// Where threads run in parallel, a call on private memory is one more operation for the agent.
bool begin_memory_call(ThreadBlock& thread);
extern "C" bool ipmon_begin_operation(uint64_t address, ThreadBlock& thread);
extern "C" void ipmon_end_operation(uint64_t unused, ThreadBlock& thread);

}  // namespace mvee::ipmon
