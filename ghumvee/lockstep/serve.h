// A thread's life: its fiber, and the tracer that runs it.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Starts the thread's fiber on the calling tracer. `prepare` must leave all variants stopped.
void serve(std::shared_ptr<Thread> thread, std::function<void(Thread&)> prepare);

// Starts a tracer, which calls `begin` and then runs until its last fiber has ended.
void start_tracer(Run& run, std::function<void(Station&)> begin);

}  // namespace mvee
