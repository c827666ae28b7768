// Threads and signals that meet calls which a follower of another build does not make with the
// leader: the dynamic linker's, changes of private mappings, and reads of the processor's counter.
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

static volatile int stage;
static volatile int is_over;

static void load_library(void) {
  void* const library = dlopen("libresolv.so.2", RTLD_NOW);
  CHECK(library != NULL && dlclose(library) == 0);
}

static void protect_data(void) {
  static _Alignas(4096) char page[4096];
  for (int call = 0; call < 40; ++call) {
    CHECK(mprotect(page, sizeof page, PROT_READ | (call % 2 ? PROT_WRITE : 0)) == 0);
  }
}

static void read_counters(void) {
  for (int call = 0; call < 100; ++call) read_counter();
}

static void show_stage(int unused) {
  const int seen = stage;
  const int error = errno;
  require_equal_in_variants(&seen, sizeof seen);
  errno = error;
}

// Whoever runs in the middle of `work` in one variant, and after it in the other, shows it.
static void pass_stages(void (*work)(void)) {
  for (int round = 0; round < 8; ++round) {
    stage = stage + 1;
    work();
    stage = stage + 1;
    sched_yield();
  }
  is_over = 1;
}

static void* keep_showing_stage(void* unused) {
  while (!is_over) show_stage(0);
  return NULL;
}

static void beside_thread(void (*work)(void)) {
  const pthread_t thread = start_thread(keep_showing_stage, NULL);
  pass_stages(work);
  result_of(thread);
}

static void load_under_timer(void) {
  const struct itimerval soon = {.it_value.tv_usec = 300};
  CHECK(setitimer(ITIMER_REAL, &soon, NULL) == 0);
  load_library();
}

static void* end_soon(void* unused) {
  usleep(20000);
  is_over = 1;
  return NULL;
}

static void thread_beside_loader(void) { beside_thread(load_library); }
static void thread_beside_protection(void) { beside_thread(protect_data); }
static void thread_beside_counter(void) { beside_thread(read_counters); }

static void signal_in_loader(void) {
  signal(SIGALRM, show_stage);
  pass_stages(load_under_timer);
}

static void spin_after_loader(void) {
  const pthread_t thread = start_thread(end_soon, NULL);
  load_library();
  while (!is_over) {
  }
  result_of(thread);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"thread_beside_loader", thread_beside_loader},
      {"thread_beside_protection", thread_beside_protection},
      {"thread_beside_counter", thread_beside_counter},
      {"signal_in_loader", signal_in_loader},
      {"spin_after_loader", spin_after_loader},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
