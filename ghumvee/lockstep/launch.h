// Starting the first process of every variant.
#pragma once

#include <sys/resource.h>

#include <csignal>

#include "ghumvee/process/process.h"

namespace mvee {

// What the program gets from mvee's caller at each start, although mvee changes it for itself.
struct Heritage {
  // Precondition: no signal's action and no limit has been changed.
  Heritage(const Settings& settings, const sigset_t& mask);

  sigset_t signal_mask;
  SignalActions actions;
  rlimit files{};
  std::vector<const char*> pid_variables;  // in which a service manager has named mvee
};

// Precondition: the caller has blocked all signals, and no process is being monitored. The program
// starts once the result is called.
std::function<void()> launch(Run& run, const Command& command, const Heritage& heritage);

}  // namespace mvee
