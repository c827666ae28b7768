// Programs that confine themselves: seccomp, namespaces, chroot and changes of user.
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "tests/programs/filter.h"
#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

enum { kNobody = 65534 };

static void expect_reads_denied(void) {
  char byte;
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK_FAILS(read(STDIN_FILENO, &byte, 1), EDOM);
}

static void filter_with_errno(void) {
  deny_call(SYS_read, SECCOMP_RET_ERRNO | EDOM);
  CHECK(prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);
  expect_reads_denied();
  CHECK(status_of(start_child(expect_reads_denied)) == 0);
}

static void filter_across_exec(void) {
#ifdef SYS_mkdir
  deny_call(SYS_mkdir, SECCOMP_RET_ERRNO | EROFS);
#else
  deny_call(SYS_mkdirat, SECCOMP_RET_ERRNO | EROFS);
#endif
  CHECK(system("mkdir denied") == W_EXITCODE(1, 0));
}

static void emulate_call(int number, siginfo_t* info, void* context) {
  CHECK(info->si_syscall == SYS_getppid && info->si_errno == 7);
  CHECK(info->si_call_addr == (void*)CONTEXT_PC((ucontext_t*)context));
  CHECK((uintptr_t)info->si_call_addr - (uintptr_t)getppid < 32);
  CONTEXT_RESULT((ucontext_t*)context) = 4242;
}

static void filter_with_trap(void) {
  for (int call = 0; call < kWarmUpCalls; ++call) getppid();
  const struct sigaction action = {.sa_sigaction = emulate_call, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(SIGSYS, &action, NULL) == 0);
  deny_call(SYS_getppid, SECCOMP_RET_TRAP | 7);
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(getppid() == 4242);
}

// This forbids every call that the monitor might inject.
static void write_and_be_killed(void) {
  filter_call(SYS_write, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, 0);
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(write(STDOUT_FILENO, ".", 1) == 1);
  getppid();
}

static void expect_death(void (*body)(void), int number) {
  const int status = status_of(start_child(body));
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == number);
}

static void filter_with_kill(void) { expect_death(write_and_be_killed, SIGSYS); }

static pthread_barrier_t filtered;

static void* read_once_filtered(void* unused) {
  pthread_barrier_wait(&filtered);
  expect_reads_denied();
  return NULL;
}

static void filter_all_threads(void) {
  CHECK(pthread_barrier_init(&filtered, NULL, 2) == 0);
  const pthread_t other = start_thread(read_once_filtered, NULL);
  filter_call(SYS_read, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW, SECCOMP_FILTER_FLAG_TSYNC);
  pthread_barrier_wait(&filtered);
  result_of(other);
}

static void write_text(const char* path, const char* text) {
  const int file = open(path, O_WRONLY | O_CREAT, 0644);
  CHECK(write(file, text, strlen(text)) == (ssize_t)strlen(text) && close(file) == 0);
}

static void expect_mapped_text(const char* path, const char* text) {
  const char* const bytes = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
  CHECK(bytes != MAP_FAILED && strcmp(bytes, text) == 0);
}

static void become_root_of_namespaces(int kinds) {
  char users[32];
  char groups[32];
  snprintf(users, sizeof users, "0 %d 1", getuid());
  snprintf(groups, sizeof groups, "0 %d 1", getgid());
  give_up_unless(unshare(CLONE_NEWUSER | kinds) == 0, "user namespaces are not allowed");
  write_text("/proc/self/setgroups", "deny");
  write_text("/proc/self/uid_map", users);
  write_text("/proc/self/gid_map", groups);
  CHECK(getuid() == 0);
}

static void enter_namespaces(void) {
  become_root_of_namespaces(CLONE_NEWUTS | CLONE_NEWNET | CLONE_NEWIPC);
  CHECK(sethostname("inside", 6) == 0);
  CHECK(system("uname -n; id -u") == 0);
}

static void act_as_init(void) {
  CHECK(getpid() == 1 && getppid() == 0);
  CHECK(system("echo $$; sleep 100 & kill $!; wait") == 0);
}

static void enter_pid_namespace(void) {
  become_root_of_namespaces(CLONE_NEWPID);
  CHECK(status_of(start_child(act_as_init)) == 0);
}

static void use_new_root(void) {
  warm_up_read_and_write();
  CHECK(mkdir("jail", 0755) == 0);
  write_text("jail/text", "inside");
  CHECK(chroot("jail") == 0 && chdir("/") == 0);
  CHECK_FAILS(access("/proc", F_OK), ENOENT);
  expect_mapped_text("/text", "inside");
}

static void change_root(void) {
  if (geteuid() != 0) become_root_of_namespaces(0);
  use_new_root();
}

static void change_user(void) {
  give_up_unless(setgroups(0, NULL) == 0, "only root can change its user");
  write_text("secret", "opened as root");
  CHECK(chmod("secret", 0600) == 0);
  const int secret = open("secret", O_RDONLY);
  CHECK(setgid(kNobody) == 0 && setuid(kNobody) == 0);
  CHECK_FAILS(setuid(0), EPERM);
  CHECK_FAILS(open("secret", O_RDONLY), EACCES);
  const char* const bytes = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, secret, 0);
  CHECK(bytes != MAP_FAILED && strcmp(bytes, "opened as root") == 0);
  CHECK(system("id; touch owned") == 0);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"seccomp_errno", filter_with_errno},
      {"seccomp_exec", filter_across_exec},
      {"seccomp_trap", filter_with_trap},
      {"seccomp_kill", filter_with_kill},
      {"seccomp_threads", filter_all_threads},
      {"namespaces", enter_namespaces},
      {"pid_namespace", enter_pid_namespace},
      {"chroot", change_root},
      {"setuid", change_user},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
