// Making, replacing and awaiting processes.
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>

#include "tests/programs/scenario.h"

static int channel[2];

static void exit_with_7(void) { _exit(7); }

static void wait_for_end_of_channel(void) {
  char byte;
  close(channel[1]);
  CHECK(read(channel[0], &byte, 1) == 0);
}

static void fork_and_wait(void) {
  CHECK(status_of(start_child(exit_with_7)) == W_EXITCODE(7, 0));

  siginfo_t info = {0};
  pid_t child = start_child(exit_with_7);
  CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
  CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 7);
  struct rusage usage;
  CHECK(wait4(-1, NULL, 0, &usage) == child);
  require_equal_in_variants(&usage, sizeof usage);

  CHECK(pipe(channel) == 0);
  child = start_child(wait_for_end_of_channel);
  CHECK(waitpid(child, NULL, WNOHANG) == 0);
  close(channel[1]);
  CHECK(status_of(child) == 0);
  CHECK_FAILS(wait(NULL), ECHILD);
}

// They end in an order of the scheduler's choosing, which all variants must see alike.
static void wait_for_many(void) {
  enum { kChildren = 16 };
  for (int child = 0; child < kChildren; ++child) start_child(warm_up_read_and_write);
  for (int child = 0; child < kChildren; ++child) {
    int status = -1;
    const pid_t ended = wait(&status);
    CHECK(ended > 0 && status == 0);
    require_equal_in_variants(&ended, sizeof ended);
  }
}

static void vfork_and_exec(void) {
  static volatile int shared;
  const pid_t child = vfork();
  if (child == 0) {
    shared = 1;
    execl("/bin/echo", "echo", "from vfork", NULL);
    _exit(1);
  }
  CHECK(shared == 1);
  CHECK(status_of(child) == 0);
}

static void spawn(void) {
  char* const arguments[] = {"echo", "from posix_spawn", NULL};
  pid_t child = 0;
  CHECK(posix_spawnp(&child, "echo", NULL, NULL, arguments, environ) == 0);
  CHECK(status_of(child) == 0);
  CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, arguments, environ) == ENOENT);
  CHECK(system("exit 3") == W_EXITCODE(3, 0));
}

static void survive_failed_exec(void) {
  CHECK(write(open("text", O_WRONLY | O_CREAT, 0644), "x", 1) == 1);
  CHECK_FAILS(execl("/no/such/program", "x", NULL), ENOENT);
  CHECK_FAILS(execl("./text", "x", NULL), EACCES);
  warm_up_read_and_write();
  CHECK(dup2(STDOUT_FILENO, 8) == 8 && dup3(STDOUT_FILENO, 9, O_CLOEXEC) == 9);
  execl("/bin/sh", "sh", "-c", "echo kept >&8; test ! -e /proc/self/fd/9", NULL);
  CHECK(0);
}

static void exec_by_descriptor(void) {
  char* const arguments[] = {"echo", "from fexecve", NULL};
  fexecve(open("/bin/echo", O_RDONLY | O_CLOEXEC), arguments, environ);
  CHECK(0);
}

enum { kPipedWords = 1 << 18 };

static void fill_channel(void) {
  FILE* const sink = fdopen(channel[1], "w");
  for (int word = 0; word < kPipedWords; ++word) putw(word, sink);
  CHECK(fclose(sink) == 0);
}

static void pipe_from_child(void) {
  CHECK(pipe(channel) == 0);
  const pid_t child = start_child(fill_channel);
  close(channel[1]);
  FILE* const source = fdopen(channel[0], "r");
  for (int word = 0; word < kPipedWords; ++word) CHECK(getw(source) == word);
  CHECK(getc(source) == EOF && status_of(child) == 0);
}

static void compute_forever(void) {
  CHECK(write(channel[1], "", 1) == 1);
  for (volatile unsigned counter = 0;; ++counter) {
  }
}

static void kill_children(void) {
  char byte;
  CHECK(pipe(channel) == 0);
  const pid_t busy = start_child(compute_forever);
  CHECK(read(channel[0], &byte, 1) == 1);
  const pid_t blocked = start_child(wait_for_end_of_channel);
  CHECK(kill(blocked, SIGKILL) == 0 && status_of(blocked) == SIGKILL);
  CHECK(kill(busy, SIGTERM) == 0 && status_of(busy) == SIGTERM);
}

static void ignore_children(void) {
  signal(SIGCHLD, SIG_IGN);
  start_child(exit_with_7);
  CHECK_FAILS(wait(NULL), ECHILD);
}

static void outlive_parent(void) {
  wait_for_end_of_channel();
  puts("orphan");
}

static void leave_orphan(void) {
  CHECK(pipe(channel) == 0);
  start_child(outlive_parent);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"fork", fork_and_wait},
      {"many_children", wait_for_many},
      {"vfork", vfork_and_exec},
      {"spawn", spawn},
      {"failed_exec", survive_failed_exec},
      {"fexecve", exec_by_descriptor},
      {"pipe", pipe_from_child},
      {"kill", kill_children},
      {"ignored_children", ignore_children},
      {"orphan", leave_orphan},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
