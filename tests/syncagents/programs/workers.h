// What the programs of this folder share. A scenario checks its own invariants, and prints a digest
// of the order in which its threads happened to act, which differs from run to run.
#pragma once

#include <sched.h>

#include "tests/programs/scenario.h"

enum { kWorkers = 4, kSteps = 300 };

static inline uint64_t mixed(uint64_t digest, uint64_t value) {
  return (digest ^ (value + 1)) * 0x100000001b3 + (digest >> 29);
}

static inline void print_order(uint64_t digest) { printf("order %016lx\n", digest); }

// Lets the workers interleave even on one core.
static inline void dawdle(long worker, int step) {
  if ((step + worker) % 16 == 0) sched_yield();
  for (int turn = 0; turn < 200; ++turn) __asm__ volatile("");
}

struct worker {
  void (*step)(long worker, int step);
  long number;
};

static inline void* take_steps(void* argument) {
  const struct worker* worker = (const struct worker*)argument;
  for (int step = 0; step < kSteps; ++step) {
    worker->step(worker->number, step);
    dawdle(worker->number, step);
  }
  return NULL;
}

static inline void run_workers(void (*step)(long worker, int step)) {
  struct worker workers[kWorkers];
  pthread_t threads[kWorkers];
  for (long number = 0; number < kWorkers; ++number) {
    workers[number].step = step;
    workers[number].number = number;
    threads[number] = start_thread(take_steps, &workers[number]);
  }
  for (int number = 0; number < kWorkers; ++number) result_of(threads[number]);
}
