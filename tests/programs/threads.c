// How threads begin and end, and how they meet signals, fork and exec.
#include <signal.h>
#include <sys/stat.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

static int channel[2];
static __thread pid_t own_tid;

static void* return_tid(void* unused) {
  CHECK(own_tid == 0 && gettid() != getpid());
  own_tid = gettid();
  return (void*)(intptr_t)own_tid;
}

// Each reuses the stack of the one before.
static void create_and_join(void) {
  for (int round = 0; round < 20; ++round) {
    const void* const tid = result_of(start_thread(return_tid, NULL));
    require_equal_in_variants(&tid, sizeof tid);
  }
  CHECK(own_tid == 0);
}

static void note_cleanup(void* flag) { *(int*)flag = 1; }

static void* block_in_read(void* flag) {
  char byte;
  pthread_cleanup_push(note_cleanup, flag);
  CHECK(read(channel[0], &byte, 1) == 1);
  pthread_cleanup_pop(0);
  return NULL;
}

// The sleep only makes it likely that the thread is blocked; either way is right.
static pthread_t start_blocked_thread(int* cleaned) {
  CHECK(pipe(channel) == 0);
  const pthread_t thread = start_thread(block_in_read, cleaned);
  usleep(5000);
  return thread;
}

static void cancel(void) {
  int cleaned = 0;
  const pthread_t thread = start_blocked_thread(&cleaned);
  CHECK(pthread_cancel(thread) == 0 && result_of(thread) == PTHREAD_CANCELED && cleaned);
}

static void wake_by_pipe(void) {
  int cleaned = 0;
  const pthread_t thread = start_blocked_thread(&cleaned);
  CHECK(write(channel[1], "x", 1) == 1 && result_of(thread) == NULL);
}

static pthread_t handled_in;

static void note_thread_and_wake(int number) {
  handled_in = pthread_self();
  CHECK(write(channel[1], "x", 1) == 1);
}

static void signal_one_thread(void) {
  int cleaned = 0;
  signal(SIGUSR1, note_thread_and_wake);
  const pthread_t thread = start_blocked_thread(&cleaned);
  CHECK(pthread_kill(thread, SIGUSR1) == 0 && result_of(thread) == NULL && handled_in == thread);
}

static void signal_whichever_accepts(void) {
  int cleaned = 0;
  signal(SIGUSR1, note_thread_and_wake);
  const pthread_t thread = start_blocked_thread(&cleaned);
  sigset_t all;
  sigfillset(&all);
  CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
  CHECK(kill(getpid(), SIGUSR1) == 0 && result_of(thread) == NULL && handled_in == thread);
}

// glibc makes every thread repeat the call, by a signal.
static void change_ids_of_all(void) {
  int cleaned = 0;
  const pthread_t thread = start_blocked_thread(&cleaned);
  CHECK(setgid(getgid()) == 0);
  CHECK(write(channel[1], "x", 1) == 1 && result_of(thread) == NULL);
}

static void run_beside_blocked_threads(void* (*body)(void*)) {
  int cleaned = 0;
  start_blocked_thread(&cleaned);
  CHECK(result_of(start_thread(body, NULL)) == NULL);
}

static void* exit_process(void* unused) {
  puts("exit from a thread");
  exit(0);
}

static void exit_from_thread(void) {
  run_beside_blocked_threads(exit_process);
  CHECK(0);
}

static void* exec_shell(void* unused) {
  char pid[16];
  snprintf(pid, sizeof pid, "%d", getpid());
  execl("/bin/sh", "sh", "-c", "test $$ = $0 && echo exec from a thread", pid, NULL);
  return NULL;
}

static void exec_from_thread(void) {
  run_beside_blocked_threads(exec_shell);
  CHECK(0);
}

static void exec_from_main(void) {
  int cleaned = 0;
  start_blocked_thread(&cleaned);
  exec_shell(NULL);
  CHECK(0);
}

static void* fork_and_spawn(void* unused) {
  CHECK(status_of(start_child(create_and_join)) == 0);
  CHECK(system("echo spawned from a thread") == 0);
  return NULL;
}

static void fork_from_thread(void) { run_beside_blocked_threads(fork_and_spawn); }

static void* outlive(void* first) {
  result_of((pthread_t)first);
  CHECK(system("echo the last thread") == 0);
  return NULL;
}

static void end_main_thread_first(void) {
  start_thread(outlive, (void*)pthread_self());
  pthread_exit(NULL);
}

static void* fault(void* unused) { crash(); }

static void crash_in_thread(void) { run_beside_blocked_threads(fault); }

static void survive_childs_crash(void) {
  const int status = status_of(start_child(crash_in_thread));
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGILL);
}

static void* write_to_fifo(void* unused) {
  usleep(20000);
  CHECK(write(open("fifo", O_WRONLY), "a", 1) == 1);
  return NULL;
}

// Opening seldom waits, so IP-MON keeps the run token through it.
static void wait_in_open(void) {
  CHECK(mkfifo("fifo", 0600) == 0);
  const pthread_t writer = start_thread(write_to_fifo, NULL);
  for (int call = 0; call < kWarmUpCalls; ++call) close(open("/dev/null", O_RDONLY));
  char byte = 0;
  CHECK(read(open("fifo", O_RDONLY), &byte, 1) == 1 && byte == 'a');
  result_of(writer);
  unlink("fifo");
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"join", create_and_join},
      {"pipe", wake_by_pipe},
      {"fifo", wait_in_open},
      {"cancel", cancel},
      {"pthread_kill", signal_one_thread},
      {"kill", signal_whichever_accepts},
      {"setgid", change_ids_of_all},
      {"exit", exit_from_thread},
      {"exec", exec_from_thread},
      {"exec_from_main", exec_from_main},
      {"fork", fork_from_thread},
      {"main_ends_first", end_main_thread_first},
      {"crash", survive_childs_crash},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
