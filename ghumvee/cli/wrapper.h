// The main thread's part while the program runs: standing in for it towards the shell.
#pragma once

#include "ghumvee/cli/front.h"
#include "ghumvee/recovery/supervisor.h"

namespace mvee {

// Returns when the last monitored process has ended, and no restart follows.
void run_program(Run& run, const Command& command, std::optional<Front>& front,
                 Supervisor& supervisor);

// The exit status of mvee's own that replaces the first process's, if there is one.
std::optional<int> own_status(const Outcome& outcome);

}  // namespace mvee
