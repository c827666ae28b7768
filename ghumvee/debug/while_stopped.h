// Looking at a task that may be running, without the program noticing.
#pragma once

#include <functional>

#include "ghumvee/tracee/task.h"

namespace mvee {

// Runs `look` while the task is stopped, and then lets it go on as if nothing had happened. For an
// errand. False if the task is in a job-control stop, from which it cannot be asked.
bool while_stopped(Task& task, const std::function<void()>& look);

}  // namespace mvee
