// Hooks on functions whose output differs between variants although nothing is wrong: the built-in
// ones and those of the config file. After such a function, followers get the leader's output.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// All variants must be stopped, and none of the mapping's code may have run.
void attach_hooks(Thread& thread, const CodeMapping& mapping);

// For the end of the run.
void report_unmatched_hooks(const Run& run);

}  // namespace mvee
