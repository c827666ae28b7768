// Giving a process IP-MON's code and blocks, and each thread its own block and staging area.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

bool rules_out_ipmon(const AddressSpace& space);
// Whether GHUMVEE must see which libraries ld.so opens.
bool watches_loader(const Thread& thread);

// These need all variants stopped.
// Gives the thread IP-MON unless it has it. False if it cannot.
bool ensure_ipmon(Thread& thread);
// Gives the process its clocks, and this thread IP-MON. False if there is no room for them.
bool attach_agents(Thread& thread);
// For a new thread that has a group of its own.
void attach_parallel_thread(Thread& thread);
// For --share-gs, before the thread goes on with the program's code.
void name_running_thread(const Thread& thread);
// Maps `group`'s block over that of the thread's present group.
void remap_group_block(Thread& thread, const Group& group);
// Gives the leader a staging area for GHUMVEE's use, if it can.
bool ensure_staging(Thread& thread);
// Keeps the thread's hidden memory for a later thread.
void recycle_thread_block(Thread& thread);

// What `gs` must be in a task that has not set it.
uint64_t monitor_gs(const Thread& thread, unsigned variant);

}  // namespace mvee
