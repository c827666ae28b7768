// Atomics in C. Built by mvee-cc.
#include <stdatomic.h>

#include "tests/syncagents/programs/workers.h"

static uint64_t seen[kWorkers];

static void see(long worker, uint64_t value) { seen[worker] = mixed(seen[worker], value); }

static void run_and_print(void (*step)(long worker, int step)) {
  run_workers(step);
  print_order(mixed(mixed(seen[0], seen[1]), mixed(seen[2], seen[3])));
}

static atomic_int counter;

static void c11_step(long worker, int step) {
  static atomic_long last;
  static _Atomic double sum;
  static atomic_flag busy = ATOMIC_FLAG_INIT;
  see(worker, counter++);
  see(worker, atomic_load_explicit(&last, memory_order_relaxed));
  atomic_store_explicit(&last, worker, memory_order_relaxed);
  see(worker, (uint64_t)(sum += (double)worker));
  while (atomic_flag_test_and_set(&busy)) see(worker, sched_yield());
  atomic_flag_clear(&busy);
}

static void c11(void) {
  run_and_print(c11_step);
  CHECK(counter == kWorkers * kSteps);
}

#define USE_BUILTINS(type)                                                                    \
  do {                                                                                        \
    static type word;                                                                         \
    type expected = __atomic_load_n(&word, __ATOMIC_ACQUIRE);                                 \
    see(worker, __atomic_compare_exchange_n(&word, &expected, step, 0, __ATOMIC_SEQ_CST, 0)); \
    see(worker, __atomic_fetch_xor(&word, worker, __ATOMIC_RELAXED));                         \
    see(worker, __atomic_exchange_n(&word, step, __ATOMIC_ACQ_REL));                          \
    see(worker, __sync_add_and_fetch(&word, worker));                                         \
    see(worker, __sync_val_compare_and_swap(&word, step, worker));                            \
  } while (0)

static void builtins_step(long worker, int step) {
  USE_BUILTINS(uint8_t);
  USE_BUILTINS(uint16_t);
  USE_BUILTINS(uint32_t);
  USE_BUILTINS(uint64_t);
  USE_BUILTINS(unsigned __int128);
}

static void builtins(void) { run_and_print(builtins_step); }

// libatomic takes a lock for the first, and uses a wider word for the second.
static void structs_step(long worker, int step) {
  struct large {
    long values[5];
  };
  struct odd {
    char values[3];
  };
  static _Atomic struct large large;
  static _Atomic struct odd odd;
  see(worker, atomic_exchange(&large, ((struct large){{worker}})).values[0]);
  see(worker, atomic_exchange(&odd, ((struct odd){{(char)worker}})).values[0]);
}

static void structs(void) { run_and_print(structs_step); }

static void volatile_step(long worker, int step) {
  static volatile long racy;
  see(worker, racy);
  racy = racy + worker;
}

static void volatiles(void) { run_and_print(volatile_step); }

// Counts while it waits and makes no call, so taking turns gets nowhere.
static void* answer(void* first) {
  static atomic_long turn;
  uint64_t waited = 0;
  for (long own = (long)first; own < 6; own += 2) {
    while (turn != own) ++waited;
    turn = own + 1;
  }
  seen[(long)first] = waited;
  return NULL;
}

static void at_once(void) {
  const pthread_t other = start_thread(answer, (void*)1);
  answer((void*)0);
  result_of(other);
  print_order(mixed(seen[0], seen[1]));
}

int main(int count, char** arguments) {
  static const struct scenario kScenarios[] = {
      {"c11", c11},         {"builtins", builtins}, {"structs", structs}, {"volatile", volatiles},
      {"at_once", at_once},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
