// Threads that start, end, are interrupted, and start processes. Built by the ordinary compiler.
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>

#include "tests/syncagents/programs/workers.h"

static uint64_t digest;
static int acts;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t done;

static void act(uint64_t value) {
  pthread_mutex_lock(&mutex);
  digest = mixed(digest, value);
  ++acts;
  pthread_mutex_unlock(&mutex);
}

static void acting_step(long worker, int step) { act(worker); }

static void* act_briefly(void* number) {
  free(malloc(100));
  act((long)number);
  if ((long)number % 2) pthread_exit(number);
  return number;
}

// Which stack a thread gets depends on which others have ended.
static void joining_step(long worker, int step) {
  if (step % 30 != 0) return;
  const pthread_t thread = start_thread(act_briefly, (void*)worker);
  void* result = NULL;
  if (step % 60 == 0) {
    result = result_of(thread);
  } else {
    while (pthread_tryjoin_np(thread, &result) == EBUSY) usleep(50);
  }
  CHECK(result == (void*)worker);
}

static void joining(void) {
  run_workers(joining_step);
  CHECK(acts == kWorkers * kSteps / 30);
  print_order(digest);
}

static void* act_and_report(void* number) {
  act((long)number);
  sem_post(&done);
  return NULL;
}

static void detaching_step(long worker, int step) {
  if (step % 30 != 0) return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  const int later = step % 60 == 0;
  if (!later) pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  CHECK(pthread_create(&thread, &attributes, act_and_report, (void*)worker) == 0);
  if (later) CHECK(pthread_detach(thread) == 0);
}

static void detaching(void) {
  run_workers(detaching_step);
  for (int thread = 0; thread < kWorkers * kSteps / 30; ++thread) sem_wait(&done);
  print_order(digest);
}

static void unlock(void* held) { pthread_mutex_unlock(held); }

static void wait_for_ever(void) {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(unlock, &mutex);
  for (;;) pthread_cond_wait(&never, &mutex);
  pthread_cleanup_pop(0);
}

static void* await_cancellation(void* number) {
  for (;;) {
    act((long)number);
    if ((long)number == 0) wait_for_ever();
    if ((long)number == 1) pause();
    if ((long)number == 2) usleep(30);
    pthread_testcancel();
    sched_yield();
  }
  return NULL;
}

static void cancelling_step(long worker, int step) {
  static __thread pthread_t victim;
  act(worker);
  if (step % 60 == 0) victim = start_thread(await_cancellation, (void*)worker);
  if (step % 60 != (step / 60) * 14) return;
  CHECK(pthread_cancel(victim) == 0);
  CHECK(result_of(victim) == PTHREAD_CANCELED);
}

static void cancelling(void) {
  run_workers(cancelling_step);
  print_order(digest);
}

static void report_signal(int number) { sem_post(&done); }

static pthread_t first_thread;

// Each signal is awaited before the next is sent, since two that are pending would merge.
static void signalling_step(long worker, int step) {
  static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
  act(worker);
  if (step % 20 != 0) return;
  pthread_mutex_lock(&sending);
  if (step % 60 == 0) CHECK(pthread_kill(first_thread, SIGUSR1) == 0);
  if (step % 60 == 20) CHECK(raise(SIGUSR1) == 0);
  if (step % 60 == 40) CHECK(kill(getpid(), SIGUSR1) == 0);
  while (sem_wait(&done) != 0) CHECK(errno == EINTR);
  pthread_mutex_unlock(&sending);
}

static void signalling(void) {
  first_thread = pthread_self();
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = report_signal}, NULL) == 0);
  run_workers(signalling_step);
  print_order(digest);
}

// glibc has every thread repeat the call, by a signal.
static void credentials_step(long worker, int step) {
  act(worker);
  if (step % 100 == 50) CHECK(setgid(getgid()) == 0);
}

static void credentials(void) {
  run_workers(credentials_step);
  print_order(digest);
}

static void lock_for_fork(void) { pthread_mutex_lock(&mutex); }
static void unlock_after_fork(void) { pthread_mutex_unlock(&mutex); }

static void threaded_child(void) {
  run_workers(acting_step);
  require_equal_in_variants(&digest, sizeof digest);
}

static void forking_step(long worker, int step) {
  act(worker);
  if (step == 100 + worker) CHECK(status_of(start_child(threaded_child)) == 0);
}

static void forking(void) {
  pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
  run_workers(forking_step);
  print_order(digest);
}

static void plain(void) {
  run_workers(acting_step);
  print_order(digest);
}

static char* self;

static void spawning_step(long worker, int step) {
  act(worker);
  if (step % 150 != 100) return;
  char* const program = step == 100 && worker == 0 ? self : "/bin/true";
  pid_t child = 0;
  CHECK(posix_spawn(&child, program, NULL, NULL, (char*[]){self, "plain", NULL}, environ) == 0);
  CHECK(status_of(child) == 0);
}

static void spawning(void) {
  run_workers(spawning_step);
  print_order(digest);
}

static void executing_step(long worker, int step) {
  act(worker);
  if (worker != 1 || step != 100) return;
  execl(self, self, "plain", NULL);
  CHECK(!"exec returned");
}

static void executing(void) { run_workers(executing_step); }

static void exiting_step(long worker, int step) {
  printf("order %ld\n", worker);
  if (worker == 1 && step == 100) exit(0);
}

// The others are still printing when exit flushes.
static void exiting(void) {
  setvbuf(stdout, NULL, _IOFBF, 0);
  run_workers(exiting_step);
}

int main(int count, char** arguments) {
  static const struct scenario kScenarios[] = {
      {"joining", joining},       {"detaching", detaching},     {"cancelling", cancelling},
      {"signalling", signalling}, {"credentials", credentials}, {"forking", forking},
      {"spawning", spawning},     {"executing", executing},     {"exiting", exiting},
      {"plain", plain},
  };
  self = arguments[0];
  sem_init(&done, 0, 0);
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
