// Moving calls to IP-MON. Nothing is set up until a site has trapped often enough to pay for it, so
// short-lived processes and threads never meet IP-MON at all.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// The leader has trapped at `site` for something that IP-MON could have done. True if it is time
// to speed that site up.
bool heat_up(Thread& thread, uint64_t site);

// These need all variants stopped at a rendezvous.
void speed_up(Thread& thread, uint64_t site);
// Gives the process its clocks, and this thread IP-MON. False if there is no room for them.
bool attach_agents(Thread& thread);
// For a new thread that has a group of its own.
void attach_parallel_thread(Thread& thread);
// Puts back the code that sites in `range` had.
void restore_sites(Thread& thread, Range range);
// For --share-gs, before the thread goes on with the program's code.
void name_running_thread(const Thread& thread);
// The program has set `gs`, so without --share-gs or the kernel patch this address space goes
// back to ptrace.
void surrender_gs(Thread& thread);
// Maps `group`'s block over that of the thread's present group.
void remap_group_block(Thread& thread, const Group& group);
// Gives the leader a staging area for GHUMVEE's use, if it can.
bool ensure_staging(Thread& thread);
// Keeps the thread's hidden memory for a later thread.
void recycle_thread_block(Thread& thread);

// What `gs` must be in a task that has not set it.
uint64_t monitor_gs(const Thread& thread, unsigned variant);

}  // namespace mvee
