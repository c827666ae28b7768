// `mvee inspect PID`: the backtraces of a running mvee's variants, which go on afterwards.
//
// The two ends meet at an abstract Unix socket that is named after the monitor's pid. Anyone can
// reach or take such a name, so each end asks the kernel who the other is. The answer shows every
// variant's layout, so the monitored programs themselves are refused.
#pragma once

#include <functional>
#include <string>

#include "ghumvee/debug/history.h"
#include "ghumvee/image/symbolizer.h"

namespace mvee {

// Null until the thread has started. Called by the thread's tracer.
using FindHistory = std::function<const History*(const Thread&)>;

// Starts a thread that sleeps until somebody asks. If that fails, the run goes on without it.
void serve_inspections(Run& run, image::Symbolizer& symbolizer, FindHistory find_history);

// Prints the answer. Throws Failure if there is none.
void inspect(const std::string& pid_text);

}  // namespace mvee
