// Calls that name a task. The monitor and the followers are the user's processes like any other, so
// the kernel would let the program signal, limit or rob them.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

enum class Role : uint8_t { Outsider, Leader, Follower, Monitor };

// `tid` is in the monitor's pid namespace.
Role role_of(const Run& run, pid_t tid);
// From any other, only leaders can be named.
bool is_in_monitors_pid_namespace(const Task& task);

// True if the call is aimed at the monitor or a follower, and has been answered.
bool spare_own_tasks(Thread& thread);

}  // namespace mvee
