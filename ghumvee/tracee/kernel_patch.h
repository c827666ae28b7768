// The two requests that kernel-patch/ adds to ptrace. The task must be stopped.
#pragma once

#include "ghumvee/tracee/task.h"
#include "ipmon/kernel_patch.h"

namespace mvee {

// Returns an errno, which is EIO on a kernel without the patch. Repeating it does no harm.
int register_ipmon(const Task& task, const ipmon::patch::Registration& registration);
// From now on the kernel hands the task's calls to IP-MON, which gets this `gs`. A call that IP-MON
// is in the middle of is forgotten, and the task gets its own `gs` back.
void enable_ipmon(const Task& task, uint64_t gs_base);

}  // namespace mvee
