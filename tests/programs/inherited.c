// Shows what a program gets from whoever starts it: signals, their state and the terminal.
#include <signal.h>

#include "tests/programs/scenario.h"

static void print_signal_state(void) {
  sigset_t blocked;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0) continue;
    if (action.sa_handler != SIG_DFL) printf("ignored %d\n", number);
    if (sigismember(&blocked, number)) printf("blocked %d\n", number);
  }
}

static volatile sig_atomic_t last_signal;

static void record(int number) { last_signal = number; }

// Prints the number of each signal that arrives, up to SIGRTMAX. Lower numbers are delivered first,
// so a signal that wrongly came twice shows before that one.
static void print_signals(void) {
  struct sigaction action = {.sa_handler = record};
  sigset_t none;
  sigemptyset(&none);
  sigfillset(&action.sa_mask);
  CHECK(sigprocmask(SIG_BLOCK, &action.sa_mask, NULL) == 0);
  for (int number = 1; number < NSIG; ++number) sigaction(number, &action, NULL);
  puts("ready");
  while (last_signal != SIGRTMAX) {
    CHECK_FAILS(sigsuspend(&none), EINTR);
    printf("%d\n", last_signal);
  }
}

static void print_signals_from_terminal(void) {
  CHECK(isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp());
  char line[16] = "";
  CHECK(read(open("/dev/tty", O_RDONLY), line, sizeof line) == 6 && strcmp(line, "typed\n") == 0);
  print_signals();
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"signal_state", print_signal_state},
      {"signals", print_signals},
      {"terminal", print_signals_from_terminal},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
