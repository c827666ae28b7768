// The ways in which a thread's fiber ends.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Has the divergence explained, and kills all who share memory with the thread.
void end_group(Thread& thread, const Divergence& divergence);
// Kills the thread's process because of something that mvee cannot do.
void fail_process(Thread& thread, const Failure& failure);
// Waits until the thread's tasks are dead, and gives up what it held.
void bury(Thread& thread);

}  // namespace mvee
