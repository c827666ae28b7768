// Creating, ending, identifying and scheduling tasks.
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/kcmp.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <sys/wait.h>

#include "syncagents/include/mvee/implicit_input.h"
#include "tests/calls/cases.h"

static long child_that_exits(int status) {
  const long child = OK(fork);
  if (child == 0) CALL(exit_group, status);
  return child;
}

CASE(wait4) {
  const long child = child_that_exits(3);
  DIRTY(int, status);
  DIRTY(struct rusage, usage);
  IS(child, wait4, (int)child, &status, 0, &usage);
  CHECK(WEXITSTATUS(status) == 3);
  SAME(usage);
  IS(-ECHILD, wait4, -1, &status, WNOHANG, NULL);
}

CASE(waitid) {
  const long child = child_that_exits(4);
  DIRTY(siginfo_t, info);
  DIRTY(struct rusage, usage);
  IS(0, waitid, P_PID, (int)child, &info, WEXITED, &usage);
  CHECK(info.si_pid == child && info.si_status == 4 && info.si_uid == getuid());
  SAME(usage);
}

CASE(clone) {
  long child = OK(clone, (long)SIGCHLD, NULL);
  if (child == 0) CALL(exit, 0);
  reap(child);
  DIRTY(int, stored);
  const struct clone_args arguments = {
      .flags = CLONE_PARENT_SETTID, .parent_tid = (uintptr_t)&stored, .exit_signal = SIGCHLD};
  child = OK(clone3, &arguments, sizeof(arguments));
  if (child == 0) _exit(0);
  CHECK(stored == child);
  reap(child);
}

CASE(vfork) {
  note_call(SYS_vfork);
  const pid_t child = vfork();
  if (child == 0) _exit(0);
  reap(child);
}

ONCE(execve) {
  const char* const words[] = {"sh", "-c", "test \"$1:$2:$A\" = ':a b:c'", "sh", "", "a b", NULL};
  const char* const variables[] = {"A=c", NULL};
  IS(-ENOENT, execve, "missing", words, variables);
  long child = fork();
  if (child == 0) OK(execve, "/bin/sh", words, variables);
  reap(child);
  child = fork();
  if (child == 0) OK(execveat, open("/bin", O_PATH), "sh", words, variables, 0);
  reap(child);
}

CASE(pidfd) {
  const int self = (int)OK(pidfd_open, getpid(), 0);
  const int file = new_file("f", "");
  const int copy = (int)OK(pidfd_getfd, self, file, 0);
  const struct kcmp_epoll_slot slot = {file, file, 0};
  IS(-EINVAL, process_mrelease, self, 0);
  IS(0, kcmp, getpid(), getpid(), KCMP_FILE, (long)file, (long)copy);
  IS(0, kcmp, getpid(), getpid(), KCMP_VM);
  CHECK(CALL(kcmp, getpid(), getpid(), KCMP_EPOLL_TFD, (long)file, &slot) < 0);
}

CASE(setns) {
  enter_namespaces();
  const int names = open("/proc/self/ns/uts", O_RDONLY);
  IS(0, unshare, (long)CLONE_NEWUTS);
  IS(0, setns, names, CLONE_NEWUTS);
}

CASE(personality) { IS(OK(personality, -1), personality, -1); }

CASE(thread_registrations) {
  static int cleared_at_exit;
  static struct robust_list_head list = {.list = {&list.list}};
  DIRTY(void*, head);
  DIRTY(size_t, size);
  IS(gettid(), set_tid_address, &cleared_at_exit);
  IS(0, set_robust_list, &list, sizeof(list));
  IS(0, get_robust_list, 0, &head, &size);
  CHECK(head == &list && size == sizeof(list));
}

#ifdef SYS_arch_prctl
#include <asm/prctl.h>

CASE(arch_prctl) {
  DIRTY(void*, base);
  IS(0, arch_prctl, ARCH_GET_FS, &base);
  CHECK(base == __builtin_thread_pointer());
  IS(0, arch_prctl, ARCH_SET_FS, base);
  IS(1, arch_prctl, ARCH_GET_CPUID);
}
#endif

CASE(replicate) {
  DIRTY(char[32], bytes);
  OK(getppid, bytes, sizeof bytes, MVEE_REPLICATE_MAGIC_1, MVEE_REPLICATE_MAGIC_2);
  SAME(bytes);
}

CASE(getpid) {
  const long ids[] = {OK(getpid),  OK(gettid),     OK(getppid),
                      OK(getpgrp), OK(getpgid, 0), OK(getsid, 0)};
  CHECK(ids[0] == ids[1] && ids[0] != ids[2] && ids[3] == ids[4]);
  SAME(ids);
  IS(0, setpgid, 0, 0);
  IS(ids[0], getpgrp);
  IS(-EPERM, setsid);
}

CASE(rlimit) {
  DIRTY(struct rlimit[3], limits);
  OK(getrlimit, RLIMIT_NOFILE, &limits[0]);
  limits[0].rlim_cur = 300;
  OK(setrlimit, RLIMIT_NOFILE, &limits[0]);
  limits[0].rlim_cur = 301;
  OK(prlimit64, 0, RLIMIT_NOFILE, &limits[0], &limits[1]);
  OK(prlimit64, getpid(), RLIMIT_NOFILE, NULL, &limits[2]);
  CHECK(limits[1].rlim_cur == 300 && limits[2].rlim_cur == 301);
  SAME(limits);
}

CASE(getrusage) {
  DIRTY(struct rusage, usage);
  DIRTY(struct tms, ticks);
  OK(getrusage, RUSAGE_SELF, &usage);
  OK(times, &ticks);
  CHECK(usage.ru_maxrss > 0 && ticks.tms_cutime == 0);
  SAME(usage);
  SAME(ticks);
}

CASE(setuid) {
  const int user = (int)OK(getuid);
  DIRTY(int[3], ids);
  IS(user, geteuid);
  IS(0, setuid, user);
  IS(0, setreuid, -1, user);
  IS(0, setresuid, user, -1, user);
  IS(user, setfsuid, user);
  OK(getresuid, &ids[0], &ids[1], &ids[2]);
  CHECK(ids[0] == user && ids[1] == user && ids[2] == user);
}

CASE(setgid) {
  const int group = (int)OK(getgid);
  DIRTY(int[3], ids);
  IS(group, getegid);
  IS(0, setgid, group);
  IS(0, setregid, -1, group);
  IS(0, setresgid, group, -1, group);
  IS(group, setfsgid, group);
  OK(getresgid, &ids[0], &ids[1], &ids[2]);
  CHECK(ids[0] == group && ids[1] == group && ids[2] == group);
}

CASE(setgroups) {
  DIRTY(gid_t[256], groups);
  groups[0] = getgid();
  const bool changed = TRY(setgroups, 1, groups) == 0;
  dirty(groups, sizeof(groups));
  const long count = OK(getgroups, 0, groups);
  CHECK(is_dirty(groups, sizeof(groups)) && (!changed || count == 1));
  IS(count, getgroups, 256, groups);
  same(groups, count * sizeof(gid_t));
}

CASE(capget) {
  DIRTY(struct __user_cap_header_struct, header);
  DIRTY(struct __user_cap_data_struct[2], sets);
  header.version = 0;
  OK(capget, &header, NULL);
  CHECK(header.version == _LINUX_CAPABILITY_VERSION_3);
  header.pid = 0;
  OK(capget, &header, sets);
  SAME(sets);
  sets[0].effective &= ~CAP_TO_MASK(CAP_NET_RAW);
  OK(capset, &header, sets);
}

CASE(priority) {
  const int lowest_best_effort = 2 << 13 | 7;
  IS(0, sched_yield);
  IS(0, setpriority, PRIO_PROCESS, 0, 20 - (int)OK(getpriority, PRIO_PROCESS, 0));
  IS(0, ioprio_set, 1, 0, lowest_best_effort);
  IS(lowest_best_effort, ioprio_get, 1, 0);
}

CASE(affinity) {
  DIRTY(unsigned[2], place);
  DIRTY(cpu_set_t, allowed);
  OK(getcpu, &place[0], &place[1]);
  SAME(place);
  const long size = OK(sched_getaffinity, 0, (int)sizeof(allowed), &allowed);
  CHECK(CPU_ISSET(place[0], &allowed) && is_dirty((char*)&allowed + size, sizeof(allowed) - size));
  IS(0, sched_setaffinity, 0, (int)size, &allowed);
}

CASE(scheduler) {
  DIRTY(struct sched_param, parameters);
  DIRTY(struct timespec, slice);
  DIRTY(uint32_t[12], attributes);
  OK(sched_getparam, 0, &parameters);
  OK(sched_setparam, 0, &parameters);
  OK(sched_setscheduler, 0, SCHED_BATCH, &parameters);
  IS(SCHED_BATCH, sched_getscheduler, 0);
  IS(99, sched_get_priority_max, SCHED_FIFO);
  IS(1, sched_get_priority_min, SCHED_FIFO);
  OK(sched_rr_get_interval, 0, &slice);
  SAME(slice);
  OK(sched_getattr, 0, attributes, (int)sizeof(attributes), 0);
  CHECK(attributes[0] == sizeof(attributes) && attributes[1] == SCHED_BATCH);
  OK(sched_setattr, 0, attributes, 0);
  attributes[0] = 1;
  IS(-E2BIG, sched_setattr, 0, attributes, 0);
  CHECK(attributes[0] >= sizeof(attributes));
}
