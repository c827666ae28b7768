// Proving by single steps that a task is in a cycle that changes nothing.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Precondition: the task is halted in the program's code, and for a follower, the leader's spin has
// been proved. If true, the task is left stopped, a follower at the leader's instruction. If false,
// it has been resumed, or another stop has been put back.
bool prove_spin(Thread& thread, unsigned variant);

}  // namespace mvee
