// Starting the first process of every variant.
#pragma once

#include <csignal>

#include "ghumvee/process/run.h"

namespace mvee {

// Precondition: the caller has one thread, has blocked all signals, and has changed no signal's
// action. The program starts with `signal_mask`, once the result is called.
std::function<void()> launch(Run& run, const Command& command, const sigset_t& signal_mask);

}  // namespace mvee
