#include "ghumvee/handlers/own_tasks.h"

#include <fmt/core.h>
#include <linux/sockios.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "ghumvee/base/listing.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/proc_files.h"

namespace mvee {
namespace {

// What a call does to which task.
struct Aim {
  pid_t tid = 0;
  std::optional<int> signal{};
};

// The monitor blocks every other signal, and ignores it if it comes from the program. The C library
// keeps two for itself.
bool would_harm_monitor(int signal) {
  return signal == SIGKILL || signal == SIGSTOP || (signal > SIGSYS && signal < SIGRTMIN);
}

// Under --daemon, the monitor dies with the process that waits for it.
bool is_front(const Run& run, pid_t pid) {
  return run.settings.daemon && pid == getppid() &&
         read_link(fmt::format("/proc/{}/exe", pid)) == read_link("/proc/self/exe");
}

bool is_followers_group(const Thread& thread, pid_t group) {
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    if (getpgid(thread.task(variant).tid()) == group) return true;
  }
  return false;
}

// A pidfd, or a directory of /proc. The kernel gives the number in the reader's namespace.
pid_t task_behind(const Thread& thread, uint64_t fd) {
  const std::string text =
      read_file(fmt::format("/proc/{}/fdinfo/{}", thread.leader().tid(), static_cast<int>(fd)));
  if (const size_t at = text.find("\nPid:"); at != std::string::npos) {
    return static_cast<pid_t>(std::strtol(&text[at + 5], nullptr, 10));
  }
  return task_of_directory(thread, fd);
}

// The owner of a file gets its signals. A negative number names a group.
pid_t new_owner(const Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const Memory memory = thread.leader().memory();
  const auto command = static_cast<uint32_t>(args[1]);
  if (thread.call().number == SYS_ioctl) {
    return command == FIOSETOWN || command == SIOCSPGRP ? memory.get<pid_t>(args[2]).value_or(0)
                                                        : 0;
  }
  if (command == F_SETOWN) return static_cast<pid_t>(args[2]);
  const auto owner = command == F_SETOWN_EX ? memory.get<f_owner_ex>(args[2]) : std::nullopt;
  if (!owner || owner->pid <= 0) return 0;
  return owner->type == F_OWNER_PGRP ? -owner->pid : owner->pid;
}

Aim aim_of(const Thread& thread) {
  constexpr int kIoPriorityOfProcess = 1;
  const syscalls::Arguments args = thread.args();
  const auto number = [&](unsigned index) { return static_cast<int>(args[index]); };
  switch (thread.call().number) {
    case SYS_kill:
    case SYS_tkill:
    case SYS_rt_sigqueueinfo:
      return {number(0), number(1)};
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
      return {number(0), number(2)};
    case SYS_pidfd_send_signal:
      return {task_behind(thread, args[0]), number(1)};
    case SYS_pidfd_getfd:
    case SYS_process_mrelease:
      return {task_behind(thread, args[0])};
    case SYS_prlimit64:
      return {args[2] == 0 ? 0 : number(0)};
    case SYS_sched_setaffinity:
    case SYS_sched_setattr:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_get_robust_list:
    case SYS_migrate_pages:
    case SYS_move_pages:
      return {number(0)};
    case SYS_setpriority:
      return {number(0) == PRIO_PROCESS ? number(1) : 0};
    case SYS_ioprio_set:
      return {number(0) == kIoPriorityOfProcess ? number(1) : 0};
    case SYS_setpgid:
      return {number(1) > 0 ? -number(1) : 0};
    case SYS_fcntl:
    case SYS_ioctl:
      return {new_owner(thread)};
    default:
      return {};
  }
}

// Sends the signal to each member of the group, or with -1 to everybody, as the kernel would.
int64_t signal_one_by_one(Thread& thread, pid_t group, uint64_t signal) {
  const pid_t self = thread.process->pid();
  int64_t result = -ESRCH;
  std::set<pid_t> seen{self};
  // A member may fork before its turn has come.
  for (bool has_found = true; std::exchange(has_found, false);) {
    for (const pid_t pid : numbered_entries("/proc")) {
      const bool is_member = group == -1 ? pid > 1 : getpgid(pid) == group;
      if (!is_member || !seen.insert(pid).second || role_of(thread.run, pid) >= Role::Follower)
        continue;
      const int64_t sent = thread.leader().call(SYS_kill, {static_cast<uint64_t>(pid), signal});
      has_found |= sent == 0;
      if (result != 0) result = sent;
    }
  }
  if (group == -1) return result;
  return getpgid(self) != group
             ? result
             : thread.leader().run(SYS_kill, {static_cast<uint64_t>(self), signal}, false);
}

// The monitor is in the first process's group, and stops with it so that the shell sees a job.
bool spare_in_broadcast(Thread& thread, pid_t target, int signal) {
  if (!would_harm_monitor(signal) || target == INT_MIN) return false;
  const pid_t group = target == 0 ? getpgid(thread.process->pid()) : target == -1 ? -1 : -target;
  const bool holds_monitor =
      group == getpgrp() || (is_front(thread.run, getppid()) && group == getpgid(getppid()));
  if ((group != -1 && (!holds_monitor || signal == SIGSTOP)) ||
      !is_in_monitors_pid_namespace(thread.leader())) {
    return false;
  }
  thread.set_result(signal_one_by_one(thread, group, signal));
  return true;
}

}  // namespace

Role role_of(const Run& run, pid_t tid) {
  if (run.monitors(tid)) return Role::Leader;
  const auto pid = static_cast<pid_t>(status_field(tid, "Tgid", 10));
  if (pid == 0) return Role::Outsider;
  if (run.monitors(pid)) return Role::Leader;
  if (pid == getpid() || is_front(run, pid)) return Role::Monitor;
  // Followers fork with CLONE_PARENT.
  const bool is_child = static_cast<pid_t>(status_field(tid, "PPid", 10)) == getpid();
  return is_child && status_field(tid, "TracerPid", 10) != 0 ? Role::Follower : Role::Outsider;
}

bool is_in_monitors_pid_namespace(const Task& task) {
  return read_link(fmt::format("/proc/{}/ns/pid", task.tid())) == read_link("/proc/self/ns/pid");
}

bool spare_own_tasks(Thread& thread) {
  const uint64_t number = thread.call().number;
  const auto [tid, signal] = aim_of(thread);
  if (signal == 0) return false;
  if (number == SYS_kill && signal && tid <= 0 && spare_in_broadcast(thread, tid, *signal))
    return true;
  if (tid == 0 || tid == INT_MIN) return false;
  Role role = Role::Outsider;
  if (tid > 0) {
    role = role_of(thread.run, tid);
  } else if (tid != -1 && is_followers_group(thread, -tid)) {
    role = Role::Follower;
  }
  const bool is_by_descriptor = thread.call().args[0].kind == syscalls::Kind::Descriptor &&
                                number != SYS_fcntl && number != SYS_ioctl;
  if (role < Role::Follower ||
      (!is_by_descriptor && !is_in_monitors_pid_namespace(thread.leader())))
    return false;

  if (role == Role::Monitor && signal && !would_harm_monitor(*signal)) {
    // Programs tell their parent that they are ready.
    thread.set_result(*signal > 0 && *signal < NSIG ? 0 : -EINVAL);
  } else {
    // killall finds the followers by name, and passes over a process that has just gone.
    refuse(thread, role == Role::Follower && number != SYS_setpgid ? ESRCH : EPERM);
  }
  return true;
}

}  // namespace mvee
