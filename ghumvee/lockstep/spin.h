// Proving by single steps that a task is in a cycle that changes nothing.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Precondition: the task is halted in the program's code, and for a follower, the leader's spin has
// been proved. If true, the task is left stopped, a follower at the leader's instruction. If false,
// it has been resumed, or another stop has been put back.
// `goal` names that instruction if the leader is on another host.
bool prove_spin(Thread& thread, unsigned variant, std::optional<uint64_t> goal = std::nullopt);

// Makes the `pause` at the leader's `site` trap, or puts it back.
void set_pause_trap(Thread& thread, uint64_t site, bool is_set);

}  // namespace mvee
