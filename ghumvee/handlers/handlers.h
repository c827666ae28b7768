// Running a call on which all variants agree. Each function leaves the result in the registers of
// every task, and leaves the tasks stopped.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Thrown by a call that ends the thread.
struct ThreadExited {};

// dispatch.cc
void execute(Thread& thread);
// Fails the call, and tells the observer that this is mvee's doing.
void refuse(Thread& thread, int error);
// Compares and runs another call, one that may block, as if the variants had made it.
int64_t run_as(Thread& thread, uint64_t number,
               const std::function<syscalls::Arguments(unsigned variant)>& args);
// For one variant that is stopped at a call on private memory. Returns the result.
int64_t run_private_call(Thread& thread, unsigned variant);

using Handler = void (*)(Thread&);
// Null unless the number has a row that needs one.
Handler find_handler(uint64_t number);
// The part of that which the instruction set's own folder has.
Handler find_handler_of_isa(uint64_t number);

// regular.cc: what the rows describe.
int64_t run_in_leader(Thread& thread, bool may_block);
void run_everywhere(Thread& thread);
void copy_outputs(Thread& thread, int64_t result);
// Runs a call in the leader while the group's other threads go on.
int64_t run_blocking(Thread& thread, uint64_t number, const syscalls::Arguments& args);

// asynchronous_io.cc, foreign_memory.cc, unsized_buffers.cc
void handle_asynchronous_io(Thread& thread);
void handle_process_memory(Thread& thread);
void handle_vmsplice(Thread& thread);
void handle_semaphore_set(Thread& thread);
void handle_file_system_name(Thread& thread);

// special_files.cc
bool handle_special_file(Thread& thread);
void forget_descriptors(Thread& thread, uint64_t first, uint64_t last);

// own_filter.cc
void handle_seccomp(Thread& thread);
void handle_seccomp_prctl(Thread& thread);
// For a task that is stopped at a call.
bool own_filter_allows(const Thread& thread, unsigned variant);
// True if the filter has dealt with the call.
bool apply_own_filter(Thread& thread);

// memory.cc
void handle_mmap(Thread& thread);
void handle_munmap(Thread& thread);
void handle_mprotect(Thread& thread);
void handle_mremap(Thread& thread);
void handle_madvise(Thread& thread);

// shared_memory.cc
void handle_remap_file_pages(Thread& thread);
void handle_shmat(Thread& thread);
void handle_shmdt(Thread& thread);

// clone.cc, exec.cc, exit.cc
void handle_clone(Thread& thread);
// What is compared beyond the row.
void add_clone_details(const Thread& thread, unsigned variant, Record& record);
// On a node, for a child that the leader has made. Its fiber has not run yet.
Thread& repeat_clone(Thread& thread, replication::Seat seat, pid_t tid, pid_t own_tid, int pidfd);
void handle_exec(Thread& thread);
// For a follower. Returns Task::kExecuted or an error.
int64_t execute_file(Task& task, pid_t process, const Descriptor& file);
void handle_exit(Thread& thread);
[[noreturn]] void exit_thread(Thread& thread, uint64_t number, uint64_t status);
bool has_live_siblings(const Thread& thread);
// The leader has just executed a program. Each follower has too, or does so in `exec_followers`.
void start_program(Thread& thread, const std::function<void(const Descriptor&)>& exec_followers);
void release_vfork_parent(Process& process);
// Marks the robust mutexes that the thread holds, in those variants whose kernel will not.
void abandon_robust_mutexes(Thread& thread, unsigned first_variant);

// futex.cc, signal_calls.cc, task_state.cc
void handle_futex(Thread& thread);
void handle_sigaction(Thread& thread);
void handle_sigprocmask(Thread& thread);
void handle_sigreturn(Thread& thread);
void handle_sigtimedwait(Thread& thread);
void handle_prctl(Thread& thread);
void handle_set_tid_address(Thread& thread);
void handle_set_robust_list(Thread& thread);
void handle_get_robust_list(Thread& thread);
void handle_limits(Thread& thread);
void handle_affinity(Thread& thread);
void handle_close_range(Thread& thread);
void handle_chroot(Thread& thread);
void note_change_of_user(Thread& thread);

}  // namespace mvee
