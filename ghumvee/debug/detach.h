// --on-divergence detach: leaves the variants of a process stopped and untraced, for a debugger.
#pragma once

#include "ghumvee/debug/text.h"
#include "ghumvee/process/thread.h"

namespace mvee {

// Lets go of every thread of the process. Returns lines that tell the user what to do next.
Lines detach_process(Thread& thread);

}  // namespace mvee
