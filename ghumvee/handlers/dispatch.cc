#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"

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

}  // namespace

Handler find_handler(uint64_t number) {
  switch (number) {
    // clang-format off
    case SYS_mmap: return handle_mmap;
    case SYS_munmap: return handle_munmap;
    case SYS_mprotect: case SYS_pkey_mprotect: return handle_mprotect;
    case SYS_mremap: return handle_mremap;
    case SYS_madvise: return handle_madvise;
    case SYS_brk: return run_everywhere;  // always private, so it never gets here
    case SYS_shmat: return handle_shmat;
    case SYS_shmdt: return handle_shmdt;
    case SYS_clone: case SYS_clone3: case SYS_fork: case SYS_vfork: return handle_clone;
    case SYS_execve: case SYS_execveat: return handle_exec;
    case SYS_exit: case SYS_exit_group: return handle_exit;
    case SYS_futex: return handle_futex;
    case SYS_rt_sigaction: return handle_sigaction;
    case SYS_rt_sigprocmask: return handle_sigprocmask;
    case SYS_rt_sigreturn: return handle_sigreturn;
    case SYS_rt_sigtimedwait: return handle_sigtimedwait;
    case SYS_arch_prctl: return handle_arch_prctl;
    case SYS_prctl: return handle_prctl;
    case SYS_set_tid_address: return handle_set_tid_address;
    case SYS_set_robust_list: return handle_set_robust_list;
    case SYS_get_robust_list: return handle_get_robust_list;
    case SYS_setrlimit: case SYS_prlimit64: return handle_limits;
    case SYS_sched_getaffinity: case SYS_sched_setaffinity: return handle_affinity;
    case SYS_close_range: return handle_close_range;
    case SYS_seccomp: return handle_seccomp;
    case SYS_chroot: return handle_chroot;
    default: return nullptr;
      // clang-format on
  }
}

void refuse(Thread& thread, int error) {
  thread.run.observer.refused(thread, thread.arrivals[0].number, thread.arrivals[0].call);
  thread.set_result(-error);
}

void execute(Thread& thread) {
  const syscalls::Call* call = thread.arrivals[0].call;
  if (call == nullptr) return refuse(thread, ENOSYS);
  switch (call->runs_in) {
    case syscalls::Runs::Nowhere:
      return refuse(thread, call->error);
    case syscalls::Runs::Leader:
      if (!handle_special_file(thread)) run_in_leader(thread, call->may_block);
      return;
    case syscalls::Runs::Everywhere:
      return run_everywhere(thread);
    case syscalls::Runs::LeaderFirst:
      return run_leader_first(thread);
    case syscalls::Runs::Handler:
      if (const Handler handler = find_handler(call->number)) return handler(thread);
      return refuse(thread, ENOSYS);
  }
}

}  // namespace mvee
