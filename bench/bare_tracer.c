// Usage: bare_tracer CALLS
// The least that lockstep by ptrace can cost: two children stop once at each getppid, and go on
// when both have stopped. Nothing is read or compared. All three share one core, since waking a
// task on another costs several times a whole stop.
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kChildren = 2, kSeccompStop = SIGTRAP | (PTRACE_EVENT_SECCOMP << 8) };

static void stay_on_this_core(void) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) err(1, "sched_setaffinity");
}

static void make_traced_calls(long calls) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0 || raise(SIGSTOP) != 0) err(1, "ptrace");
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) err(1, "prctl");
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) err(1, "seccomp");
  while (calls-- > 0) getppid();
}

static int next_status(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child) err(1, "waitpid");
  return status;
}

static pid_t start_child(long calls) {
  const pid_t child = fork();
  if (child < 0) err(1, "fork");
  if (child == 0) {
    make_traced_calls(calls);
    _exit(0);
  }
  next_status(child);
  const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SETOPTIONS, child, 0, options) != 0) err(1, "ptrace");
  return child;
}

static void advance(const pid_t* children, int expected_status) {
  for (int index = 0; index < kChildren; ++index) ptrace(PTRACE_CONT, children[index], 0, 0);
  for (int index = 0; index < kChildren; ++index) {
    if (next_status(children[index]) != expected_status) errx(1, "a child left the loop");
  }
}

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: bare_tracer CALLS");
  const long calls = atol(argv[1]);
  stay_on_this_core();
  pid_t children[kChildren];
  for (int index = 0; index < kChildren; ++index) children[index] = start_child(calls);
  for (long call = 0; call < calls; ++call) advance(children, W_STOPCODE(kSeccompStop));
  advance(children, W_EXITCODE(0, 0));
  return 0;
}
