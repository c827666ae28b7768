// The main thread's part while the program runs: standing in for it towards the shell.
#pragma once

#include "ghumvee/process/run.h"

namespace mvee {

// Returns when the last monitored process has ended.
void run_program(Run& run, const Command& command);

// Does not return, unless the signal is not fatal after all.
void die_of(int signal);

}  // namespace mvee
