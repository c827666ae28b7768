#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/held_stores.h"
#include "ghumvee/handlers/hidden_zone.h"
#include "ghumvee/handlers/own_tasks.h"
#include "ghumvee/handlers/proc_files.h"
#include "ghumvee/process/hardening.h"
#include "ghumvee/process/parallel.h"
#include "ghumvee/process/peer.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/table/lookup.h"

namespace mvee {
namespace {

void run_leader_first(Thread& thread) {
  if (run_in_leader(thread, false) < 0) return;
  // A follower that cannot follow, as outside the leader's user namespace, loses nothing by it.
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    thread.task(variant).call(thread.call().number, thread.args(variant));
  }
  note_change_of_user(thread);
}

// It comes to a rendezvous only where threads run in parallel.
void run_private_call_everywhere(Thread& thread) {
  order_memory_call(thread, [&] {
    for (unsigned variant = 0; variant < thread.size(); ++variant) {
      thread.task(variant).registers.set_result(run_private_call(thread, variant));
    }
  });
}

void run_by_row(Thread& thread, const syscalls::Call& call) {
  switch (call.runs_in) {
    case syscalls::Runs::Nowhere:
      return refuse(thread, call.error);
    case syscalls::Runs::Leader:
      if (!handle_special_file(thread)) run_in_leader(thread, call.may_block);
      return check_opened_file(thread);
    case syscalls::Runs::Everywhere:
      return run_everywhere(thread);
    case syscalls::Runs::LeaderFirst:
      return run_leader_first(thread);
    case syscalls::Runs::Handler:
      if (const Handler handler = find_handler(call.number)) return handler(thread);
      return refuse(thread, ENOSYS);
  }
}

}  // namespace

int64_t run_private_call(Thread& thread, unsigned variant) {
  Task& task = thread.task(variant);
  return replication::run_private_call(
      task.registers.call_number(), task.registers.arguments(),
      thread.space().block->private_memory[variant],
      [&](uint64_t number, const syscalls::Arguments& args) { return task.call(number, args); });
}

Handler find_handler(uint64_t number) {
  switch (number) {
    // clang-format off
    case SYS_mmap: return handle_mmap;
    case SYS_munmap: return handle_munmap;
    case SYS_mprotect: case SYS_pkey_mprotect: return handle_mprotect;
    case SYS_mremap: return handle_mremap;
    case SYS_madvise: return handle_madvise;
    case SYS_brk: return run_everywhere;  // always private, so it never gets here
    case SYS_remap_file_pages: return handle_remap_file_pages;
    case SYS_shmat: return handle_shmat;
    case SYS_shmdt: return handle_shmdt;
    case SYS_clone: case SYS_clone3: case syscalls::nr::fork: case syscalls::nr::vfork: return handle_clone;
    case SYS_execve: case SYS_execveat: return handle_exec;
    case SYS_exit: case SYS_exit_group: return handle_exit;
    case SYS_futex: return handle_futex;
    case SYS_rt_sigaction: return handle_sigaction;
    case SYS_rt_sigprocmask: return handle_sigprocmask;
    case SYS_rt_sigreturn: return handle_sigreturn;
    case SYS_rt_sigtimedwait: return handle_sigtimedwait;
    case SYS_prctl: return handle_prctl;
    case SYS_set_tid_address: return handle_set_tid_address;
    case SYS_set_robust_list: return handle_set_robust_list;
    case SYS_get_robust_list: return handle_get_robust_list;
    case SYS_setrlimit: case SYS_prlimit64: return handle_limits;
    case SYS_sched_getaffinity: case SYS_sched_setaffinity: case SYS_sched_setattr: return handle_affinity;
    case SYS_close_range: return handle_close_range;
    case SYS_seccomp: return handle_seccomp;
    case SYS_chroot: return handle_chroot;
    case SYS_io_setup: case SYS_io_destroy: case SYS_io_submit: case SYS_io_cancel:
    case SYS_io_getevents: case SYS_io_pgetevents: return handle_asynchronous_io;
    case SYS_process_vm_readv: case SYS_process_vm_writev: return handle_process_memory;
    case SYS_vmsplice: return handle_vmsplice;
    case SYS_semctl: return handle_semaphore_set;
    case syscalls::nr::sysfs: return handle_file_system_name;
    default: return find_handler_of_isa(number);
      // clang-format on
  }
}

int64_t run_as(Thread& thread, uint64_t number,
               const std::function<syscalls::Arguments(unsigned variant)>& args) {
  std::vector<Arrival> arrivals(thread.size());
  std::vector<Registers> saved;
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    const syscalls::Arguments own = args(variant);
    const syscalls::Call* call = syscalls::find_call(number, own);
    arrivals[variant] = {Arrival::Kind::Call, number, call,
                         Record::of_task(*call, own, thread.memory(variant))};
    saved.push_back(thread.task(variant).registers);
    thread.task(variant).registers.set_arguments(own);
  }
  std::swap(arrivals, thread.arrivals);
  thread.compare_records();
  execute(thread);
  const int64_t result = thread.leader().registers.result();
  std::swap(arrivals, thread.arrivals);
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    thread.task(variant).registers = saved[variant];
  }
  return result;
}

void refuse(Thread& thread, int error) {
  thread.run.observer.refused(thread, thread.arrivals[0].number, thread.arrivals[0].call);
  thread.set_result(-error);
}

void execute(Thread& thread) {
  const syscalls::Call* call = thread.arrivals[0].call;
  if (call == nullptr) return refuse(thread, ENOSYS);
  // As for any key that the program has not allocated.
  if (names_monitor_key(thread)) return thread.set_result(-EINVAL);
  if (thread.space().is_parallel() &&
      is_private_call(call->number, thread.args(), thread.space().block->private_memory[0])) {
    return run_private_call_everywhere(thread);
  }
  if (spare_own_tasks(thread) || refuse_hidden_memory(thread)) return;
  if (thread.run.nodes != nullptr && thread.run.nodes->refuses(thread)) return;
  deliver_stores(thread);
  run_by_row(thread, *call);
  take_outside_changes(thread);
}

}  // namespace mvee
