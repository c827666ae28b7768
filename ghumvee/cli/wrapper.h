// The main thread's part while the program runs: standing in for it towards the shell.
#pragma once

#include "ghumvee/cli/front.h"
#include "ghumvee/process/run.h"

namespace mvee {

// Returns when the last monitored process has ended.
void run_program(Run& run, const Command& command, std::optional<Front>& front);

// The exit status of mvee's own that replaces the first process's, if there is one.
std::optional<int> own_status(const Outcome& outcome);

}  // namespace mvee
