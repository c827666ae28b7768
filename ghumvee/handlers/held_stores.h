// When a mapped file gets the stores that were held back (process/held_file.h), and when the
// variants get what others have written to it.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// For a new object that the call at hand maps through `fd`. Holds its stores back if it can.
void try_to_hold(Thread& thread, SharedObject& object, uint64_t fd, const struct stat& status);

// The kernel has accepted that call, and has mapped the file itself at `address`.
void give_leader_its_shadow(Thread& thread, const SharedObject& object, uint64_t address);

// Around each agreed call. The first throws Divergence if the call needs stores on which the
// variants differ.
void deliver_stores(Thread& thread);
void take_outside_changes(Thread& thread);

// For that part of the file.
void deliver_before_read(Thread& thread, const std::shared_ptr<SharedObject>& object, Range range);
// For a process that has died.
void deliver_last_stores(Process& process);

}  // namespace mvee
