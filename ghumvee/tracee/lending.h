// Passing descriptors between the monitor and a task.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/tracee/task.h"

namespace mvee {

std::string descriptor_path(const Task& task, uint64_t fd);
std::optional<struct stat> descriptor_status(const Task& task, uint64_t fd);

// The process's own open file.
Descriptor take_copy(pid_t process, uint64_t fd);

// Opens the same file anew, for reading. A copy of the task's own descriptor would keep its `flock`
// held, and would keep a file that it has written from being executed; that is the last resort.
Descriptor reopen(const Task& task, pid_t process, uint64_t fd);

// Gives the stopped task a close-on-exec descriptor for `file`. Returns its number or an error.
int64_t lend(Task& task, pid_t process, const Descriptor& file, int access);

}  // namespace mvee
