// Calls about the task's own state that the monitor depends on, or must hide.
#include <fmt/core.h>
#include <linux/close_range.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {

void handle_prctl(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  switch (static_cast<int>(args[0])) {
    case PR_GET_SECCOMP:
    case PR_SET_SECCOMP:
      return handle_seccomp_prctl(thread);
    case PR_GET_DUMPABLE:
      return thread.set_result(thread.process->dumpable ? 1 : 0);
    case PR_SET_DUMPABLE:
      if (args[1] > 1) return thread.set_result(-EINVAL);
      thread.process->dumpable = args[1] == 1;
      if (args[1] == 0) {
        thread.report_gap(
            "dumpable", thread.process->path,
            "it asked not to be debugged or dumped, but must stay open to the monitor");
      }
      return thread.set_result(0);
    case PR_GET_TSC: {
      const auto address = [&](unsigned variant) { return thread.args(variant)[1]; };
      return thread.set_result(thread.put_all(address, int{PR_TSC_ENABLE}) ? 0 : -EFAULT);
    }
    case PR_SET_TSC:
      if (static_cast<uint32_t>(args[1]) == PR_TSC_ENABLE) return thread.set_result(0);
      return refuse(thread, EINVAL);
    default:
      return refuse(thread, EINVAL);
  }
}

// A change of user makes a process undumpable, and only a privileged monitor can still see it.
void note_change_of_user(Thread& thread) {
  if (thread.leader().call(SYS_prctl, {PR_GET_DUMPABLE}) == 1) return;
  thread.process->dumpable = false;
  if (thread.leader().memory().get<char>(thread.leader().runtime().scratch())) return;
  throw Failure(fmt::format("{} has changed its user, and mvee needs CAP_SYS_PTRACE to follow that",
                            thread.process->path));
}

void handle_set_tid_address(Thread& thread) {
  for (unsigned v = 0; v < thread.size(); ++v) thread.clear_tid[v] = thread.args(v)[0];
  thread.visible_tid = static_cast<pid_t>(run_in_leader(thread, false));
}

void handle_set_robust_list(Thread& thread) {
  if (run_in_leader(thread, false) != 0) return;
  for (unsigned v = 0; v < thread.size(); ++v) thread.robust_list[v] = thread.args(v)[0];
}

void handle_get_robust_list(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (run_in_leader(thread, false) != 0) return;
  const uint64_t head = thread.leader().memory().get<uint64_t>(args[1]).value_or(0);
  const uint64_t size = thread.leader().memory().get<uint64_t>(args[2]).value_or(0);
  for (unsigned v = 1; v < thread.size(); ++v) {
    thread.task(v).memory().put(thread.args(v)[1], thread.run.counterparts.of(thread, head, v));
    thread.task(v).memory().put(thread.args(v)[2], size);
  }
}

// Only the limits on memory matter to a follower; those on files would hinder the monitor.
void handle_limits(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const unsigned first = thread.call().number == SYS_prlimit64 ? 1 : 0;
  const auto resource = static_cast<uint32_t>(args[first]);
  if (run_in_leader(thread, false) != 0 || args[first + 1] == 0) return;
  if (resource != RLIMIT_STACK && resource != RLIMIT_DATA && resource != RLIMIT_AS) return;
  const uint64_t scratch = thread.leader().runtime().scratch();
  thread.leader().call(SYS_getrlimit, {resource, scratch});
  const std::optional<rlimit> limit = thread.leader().memory().get<rlimit>(scratch);
  for (unsigned v = 1; limit && v < thread.size(); ++v) {
    Task& task = thread.task(v);
    task.memory().put(task.runtime().scratch(), *limit);
    task.call(SYS_setrlimit, {resource, task.runtime().scratch()});
  }
}

// SCHED_DEADLINE is refused to a task that may not use every core.
void handle_affinity(Thread& thread) {
  thread.station().placement.scatter();
  run_in_leader(thread, false);
}

void handle_close_range(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (run_in_leader(thread, false) == 0 && (args[2] & CLOSE_RANGE_CLOEXEC) == 0) {
    forget_descriptors(thread, args[0], args[1]);
  }
}

// A follower resolves one kind of path: that of a program's interpreter.
void handle_chroot(Thread& thread) {
  if (run_in_leader(thread, false) != 0) return;
  const std::string link = fmt::format("/proc/{}/root", thread.leader().tid());
  const Descriptor root(open(link.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (unsigned v = 1; root && v < thread.size(); ++v) {
    Task& task = thread.task(v);
    const int64_t fd = lend(task, thread.process->pids[v], root, O_RDONLY);
    if (fd < 0) continue;
    task.memory().write(task.runtime().scratch(), ".", 2);
    if (task.call(SYS_fchdir, {static_cast<uint64_t>(fd)}) == 0) {
      task.call(SYS_chroot, {task.runtime().scratch()});
    }
    task.call(SYS_close, {static_cast<uint64_t>(fd)});
  }
}

}  // namespace mvee
