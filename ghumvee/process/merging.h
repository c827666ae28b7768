// Two groups become one when a process of one maps an object of the other.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Moves the thread's process into `group`. The other processes of its old group cannot run until
// they have followed, which each does by itself. Precondition: no other merge is under way.
void merge_into(Thread& thread, const std::shared_ptr<Group>& group);

}  // namespace mvee
