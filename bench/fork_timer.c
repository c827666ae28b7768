// A library for LD_PRELOAD. At SIGURG the process forks children that exit at once, and writes the
// median time for one, in microseconds, to the file fork.time.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kForks = 201 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// The server is idle by then, so the handler may do anything.
// NOLINTBEGIN(bugprone-signal-handler)
static void time_forks(int number) {
  (void)number;
  double times[kForks];
  for (int index = 0; index < kForks; ++index) {
    const double start = now();
    const pid_t child = fork();
    if (child == 0) _exit(0);
    if (child < 0 || waitpid(child, NULL, 0) != child) return;
    times[index] = now() - start;
  }
  qsort(times, kForks, sizeof times[0], compare);
  FILE* file = fopen("fork.part", "w");
  if (file == NULL) return;
  fprintf(file, "%.1f\n", times[kForks / 2]);
  fclose(file);
  rename("fork.part", "fork.time");
}
// NOLINTEND(bugprone-signal-handler)

__attribute__((constructor)) static void install(void) {
  struct sigaction action = {.sa_handler = time_forks};
  sigfillset(&action.sa_mask);
  sigaction(SIGURG, &action, NULL);
}
