// Threads that synchronise in every way, and some that fail to. Whatever order comes about, it
// must be the same in all variants.
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/programs/scenario.h"

enum { kThreads = 4, kRounds = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char order[kThreads * kRounds];
static volatile int taken;

static void run_threads(void* (*body)(void*)) {
  pthread_t threads[kThreads];
  for (intptr_t id = 0; id < kThreads; ++id) threads[id] = start_thread(body, (void*)id);
  for (int id = 0; id < kThreads; ++id) result_of(threads[id]);
  require_equal_in_variants(order, sizeof order);
}

// Invites another thread in at the worst moment.
static void take_a_place(void* id) {
  const int place = taken;
  sched_yield();
  order[place] = (char)(intptr_t)id;
  taken = place + 1;
}

static void run_exclusive_threads(void* (*body)(void*)) {
  run_threads(body);
  CHECK(taken == kThreads * kRounds);
}

static void* take_places_under_mutex(void* id) {
  for (int round = 0; round < kRounds; ++round) {
    CHECK(pthread_mutex_lock(&mutex) == 0);
    take_a_place(id);
    CHECK(pthread_mutex_unlock(&mutex) == 0);
  }
  return NULL;
}

static void use_mutex(void) { run_exclusive_threads(take_places_under_mutex); }

static void make_mutex(int (*set)(pthread_mutexattr_t*, int), int value) {
  pthread_mutexattr_t attributes;
  CHECK(pthread_mutexattr_init(&attributes) == 0 && set(&attributes, value) == 0);
  CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
}

static void use_inheriting_mutex(void) {
  make_mutex(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
  use_mutex();
}

// It reads the time stamp counter while it spins.
static void use_adaptive_mutex(void) {
  make_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
  use_mutex();
}

static sem_t semaphore;

static void* die_holding_mutex(void* unused) {
  CHECK(pthread_mutex_lock(&mutex) == 0 && sem_post(&semaphore) == 0);
  usleep(5000);
  return NULL;
}

static void recover_robust_mutex(void) {
  make_mutex(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
  CHECK(sem_init(&semaphore, 0, 0) == 0);
  const pthread_t owner = start_thread(die_holding_mutex, NULL);
  CHECK(sem_wait(&semaphore) == 0);
  CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
  CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
  result_of(owner);
  use_mutex();
}

static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;

static void* take_places_in_turn(void* id) {
  for (int round = 0; round < kRounds; ++round) {
    pthread_mutex_lock(&mutex);
    while (taken % kThreads != (intptr_t)id) pthread_cond_wait(&turn_changed, &mutex);
    take_a_place(id);
    pthread_cond_broadcast(&turn_changed);
    pthread_mutex_unlock(&mutex);
  }
  return NULL;
}

static void use_condition(void) { run_exclusive_threads(take_places_in_turn); }

static pthread_barrier_t barrier;
static pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;

static void* take_places_in_phases(void* id) {
  for (int round = 1; round <= kRounds; ++round) {
    pthread_rwlock_wrlock(&shared_lock);
    take_a_place(id);
    pthread_rwlock_unlock(&shared_lock);
    pthread_barrier_wait(&barrier);
    pthread_rwlock_rdlock(&shared_lock);
    CHECK(taken >= round * kThreads);
    pthread_rwlock_unlock(&shared_lock);
  }
  return NULL;
}

static void use_barrier_and_rwlock(void) {
  CHECK(pthread_barrier_init(&barrier, NULL, kThreads) == 0);
  run_exclusive_threads(take_places_in_phases);
}

static pthread_spinlock_t spin_lock;

static void* take_places_under_spin_lock(void* id) {
  for (int round = 0; round < kRounds; ++round) {
    pthread_spin_lock(&spin_lock);
    if (round == 0) usleep(1000);
    order[taken++] = (char)(intptr_t)id;
    pthread_spin_unlock(&spin_lock);
  }
  return NULL;
}

static void use_spin_lock(void) {
  CHECK(pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE) == 0);
  run_exclusive_threads(take_places_under_spin_lock);
}

static void* take_places_unprotected(void* id) {
  for (int round = 0; round < kRounds; ++round) take_a_place(id);
  return NULL;
}

static void race(void) { run_threads(take_places_unprotected); }

static atomic_int stage;

static void* answer_stages(void* unused) {
  for (int next = 1; next < 6; next += 2) {
    while (stage != next) {
    }
    ++stage;
  }
  return NULL;
}

// Neither thread makes a call or a `pause` while it waits.
static void spin_on_a_word(void) {
  const pthread_t other = start_thread(answer_stages, NULL);
  for (int next = 2; next <= 6; next += 2) {
    ++stage;
    while (stage != next) {
    }
  }
  result_of(other);
}

static void* advance_stage(void* unused) {
  usleep(1000);
  ++stage;
  return NULL;
}

static void spin_on_the_clock(void) {
  const pthread_t other = start_thread(advance_stage, NULL);
  for (struct timespec now; stage == 0;) clock_gettime(CLOCK_MONOTONIC, &now);
  result_of(other);
}

static volatile unsigned long spins;

static void* advance_stage_once_spinning(void* unused) {
  while (spins == 0) usleep(1000);
  return advance_stage(NULL);
}

// It looks like a long computation, so the other thread never gets its turn under the monitor.
static void spin_and_count(void) {
  const pthread_t other = start_thread(advance_stage_once_spinning, NULL);
  while (stage == 0) ++spins;
  result_of(other);
}

static struct timespec soon(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  const long nanoseconds = time.tv_nsec + 5000000;
  return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static void* time_out_everywhere(void* unused) {
  struct timespec deadline = soon();
  CHECK(pthread_mutex_timedlock(&mutex, &deadline) == ETIMEDOUT);
  deadline = soon();
  CHECK_FAILS(sem_timedwait(&semaphore, &deadline), ETIMEDOUT);
  return NULL;
}

static void time_out(void) {
  CHECK(sem_init(&semaphore, 0, 0) == 0 && pthread_mutex_lock(&mutex) == 0);
  result_of(start_thread(time_out_everywhere, NULL));
  const struct timespec deadline = soon();
  CHECK(pthread_cond_timedwait(&turn_changed, &mutex, &deadline) == ETIMEDOUT);
}

static int words[2];

static long futex(int operation, int value, long second_value, int third_value) {
  return syscall(SYS_futex, &words[0], operation | FUTEX_PRIVATE_FLAG, value, second_value,
                 &words[1], third_value);
}

static void* wait_on_first_word(void* unused) {
  CHECK(futex(FUTEX_WAIT_BITSET, 0, 0, 1) == 0);
  return NULL;
}

static void use_raw_futexes(void) {
  CHECK_FAILS(futex(FUTEX_WAIT, 1, 0, 0), EAGAIN);
  const pthread_t waiter = start_thread(wait_on_first_word, NULL);
  CHECK(futex(FUTEX_WAKE_BITSET, INT_MAX, 0, 2) == 0);
  while (futex(FUTEX_CMP_REQUEUE, 0, 1, 0) == 0) sched_yield();
  CHECK(futex(FUTEX_WAKE, 1, 0, 0) == 0);
  CHECK(futex(FUTEX_WAKE_OP, 1, 1, FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0)) == 1);
  CHECK(words[1] == 5);
  result_of(waiter);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"mutex", use_mutex},
      {"inheriting_mutex", use_inheriting_mutex},
      {"adaptive_mutex", use_adaptive_mutex},
      {"robust_mutex", recover_robust_mutex},
      {"condition", use_condition},
      {"barrier", use_barrier_and_rwlock},
      {"spin_lock", use_spin_lock},
      {"race", race},
      {"spin_on_word", spin_on_a_word},
      {"spin_on_clock", spin_on_the_clock},
      {"spin_and_count", spin_and_count},
      {"timeouts", time_out},
      {"raw_futexes", use_raw_futexes},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
