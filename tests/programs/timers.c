// Signals that come from timers and descriptors, or that are read from one.
#include <execinfo.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>

#include "tests/programs/scenario.h"

static const struct itimerspec kInFiveMilliseconds = {.it_value.tv_nsec = 5000000};
static int cookie;

static sigset_t blocked(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
  return set;
}

static void start_timer(struct sigevent event) {
  timer_t timer;
  event.sigev_value.sival_ptr = &cookie;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &kInFiveMilliseconds, NULL) == 0);
}

// Each variant must get its own pointer back.
static void await_timer_signal(void) {
  const sigset_t wanted = blocked(SIGRTMIN);
  siginfo_t info;
  start_timer((struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN});
  CHECK(sigwaitinfo(&wanted, &info) == SIGRTMIN);
  CHECK(info.si_code == SI_TIMER && info.si_value.sival_ptr == &cookie);
}

static sem_t fired;

static void post(union sigval value) { CHECK(value.sival_ptr == &cookie && sem_post(&fired) == 0); }

static void await_timer_thread(void) {
  CHECK(sem_init(&fired, 0, 0) == 0);
  start_timer((struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = post});
  CHECK(sem_wait(&fired) == 0);
}

static void read_timer(void) {
  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  uint64_t expirations = 0;
  CHECK(timerfd_settime(timer, 0, &kInFiveMilliseconds, NULL) == 0);
  CHECK(read(timer, &expirations, sizeof expirations) == sizeof expirations && expirations == 1);
}

static void read_queued_signals(void) {
  const sigset_t wanted = blocked(SIGRTMIN);
  const int source = signalfd(-1, &wanted, 0);
  struct signalfd_siginfo info;
  for (intptr_t value = 0; value < 100; ++value) {
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_ptr = (void*)value}) == 0);
  }
  for (int value = 0; value < 100; ++value) {
    CHECK(read(source, &info, sizeof info) == sizeof info && info.ssi_int == value);
  }
  // Nothing is left over in any variant, or it would be fatal now.
  CHECK(sigprocmask(SIG_UNBLOCK, &wanted, NULL) == 0);
}

static void read_pointer_from_signalfd(void) {
  const sigset_t wanted = blocked(SIGRTMIN);
  struct signalfd_siginfo info;
  start_timer((struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN});
  CHECK(read(signalfd(-1, &wanted, 0), &info, sizeof info) == sizeof info);
  CHECK(info.ssi_ptr == (uintptr_t)&cookie);
}

static void await_input_signal(void) {
  const sigset_t wanted = blocked(SIGRTMIN);
  siginfo_t info;
  int ends[2];
  CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0);
  CHECK(fcntl(ends[0], F_SETSIG, SIGRTMIN) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
  CHECK(write(ends[1], "x", 1) == 1);
  CHECK(sigwaitinfo(&wanted, &info) == SIGRTMIN && info.si_fd == ends[0]);
}

static volatile sig_atomic_t samples;
static void* outermost_frame;

static void* find_outermost_frame(void) {
  void* frames[64];
  return frames[backtrace(frames, COUNT(frames)) - 1];
}

static void take_sample(int number) {
  CHECK(find_outermost_frame() == outermost_frame);
  ++samples;
}

// A profiler's handler must be able to unwind from wherever the signal lands.
static void profile(void) {
  outermost_frame = find_outermost_frame();
  signal(SIGPROF, take_sample);
  const struct timeval period = {.tv_usec = 4000};
  CHECK(setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL) == 0);
  while (samples < 10) getppid();
  CHECK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0);
}

static void count_sample(int number) { ++samples; }

// The loop changes state and makes no call, so the variants cannot meet before the handler runs.
static void interrupt_computation(void) {
  signal(SIGALRM, count_sample);
  start_timer((struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM});
  for (volatile unsigned long steps = 0; samples == 0; ++steps) {
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"timer_signal", await_timer_signal},
      {"timer_thread", await_timer_thread},
      {"timerfd", read_timer},
      {"signalfd", read_queued_signals},
      {"signalfd_pointer", read_pointer_from_signalfd},
      {"sigio", await_input_signal},
      {"profiler", profile},
      {"computation", interrupt_computation},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
