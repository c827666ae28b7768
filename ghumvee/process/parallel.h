// Threads that run in parallel. Once a process whose atomics all go through the agents starts a
// second thread, each of its threads gets a group of its own, with its own log. So no run token
// orders them, and the agents' clocks do instead.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Decides how the threads of a program that is being loaded may come to run.
void choose_thread_mode(Thread& thread, const Code& executable);
// The leader's ld.so has opened `fd`. If the runtime has a stand-in for that library, the
// descriptor refers to the stand-in afterwards.
void substitute_library(Thread& thread, uint64_t fd);
// For code that is mapped while threads already run in parallel.
void check_atomics(Thread& thread, const CodeMapping& mapping);

// Before a process starts a thread: goes over to parallel threads if it is meant to, and can.
void try_parallel_threads(Thread& thread);
// The group of a new thread in such a process.
OwnGroup take_own_group(Thread& creator);

// Runs `action` at the same logical time in every variant as a call on private memory in IP-MON.
void order_memory_call(Thread& thread, const std::function<void()>& action);
// Makes it safe to change an instruction before this fiber next waits: the other threads stand
// still until then, and each goes to GHUMVEE for its next call, so its variants take the same way.
void freeze_siblings(Thread& thread);
// Returns once every variant has performed the same operations, with no new one to come before the
// caller leaves the monitor. A child that is forked then gets the same locks in all of them.
void settle_siblings(Thread& thread);

}  // namespace mvee
