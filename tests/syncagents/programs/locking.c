// The synchronisation objects of pthreads. Built by the ordinary compiler.
#include <semaphore.h>
#include <time.h>

#include "tests/syncagents/programs/workers.h"

static uint64_t digest;
static int acts;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// Precondition: no other thread may act.
static void act(uint64_t value) {
  digest = mixed(digest, value);
  ++acts;
}

static void finish(int expected_acts) {
  CHECK(acts == expected_acts);
  print_order(digest);
}

static struct timespec in_microseconds(long count) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_nsec += count * 1000;
  time.tv_sec += time.tv_nsec / 1000000000;
  time.tv_nsec %= 1000000000;
  return time;
}

static int lock_somehow(int step) {
  if (step % 3 == 0) return pthread_mutex_lock(&mutex);
  const struct timespec soon = in_microseconds(20);
  const int error =
      step % 3 == 1 ? pthread_mutex_trylock(&mutex) : pthread_mutex_timedlock(&mutex, &soon);
  return error == EBUSY || error == ETIMEDOUT ? pthread_mutex_lock(&mutex) : error;
}

static void mutex_step(long worker, int step) {
  CHECK(lock_somehow(step) == 0);
  act(worker);
  dawdle(worker, step + 5);
  CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void make_mutex(int type, int protocol, int robustness) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  pthread_mutexattr_setrobust(&attributes, robustness);
  CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
}

static void mutexes(void) {
  const int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK,
                       PTHREAD_MUTEX_ADAPTIVE_NP};
  for (size_t index = 0; index < COUNT(types); ++index) {
    make_mutex(types[index], PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
    run_workers(mutex_step);
    CHECK(pthread_mutex_destroy(&mutex) == 0);
  }
  finish(COUNT(types) * kWorkers * kSteps);
}

static void inheriting(void) {
  make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
  run_workers(mutex_step);
  finish(kWorkers * kSteps);
}

static int deaths_seen;

static void lock_robustly(int step) {
  const int error = lock_somehow(step);
  CHECK(error == 0 || error == EOWNERDEAD);
  if (error == 0) return;
  CHECK(pthread_mutex_consistent(&mutex) == 0);
  ++deaths_seen;
}

// Each worker ends with the mutex in hand.
static void robust_step(long worker, int step) {
  lock_robustly(step);
  act(worker);
  if (step < kSteps - 1) CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void robust(void) {
  const int protocols[] = {PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT};
  for (size_t index = 0; index < COUNT(protocols); ++index) {
    make_mutex(PTHREAD_MUTEX_NORMAL, protocols[index], PTHREAD_MUTEX_ROBUST);
    run_workers(robust_step);
    lock_robustly(0);
    CHECK(pthread_mutex_unlock(&mutex) == 0);
  }
  CHECK(deaths_seen == 2 * kWorkers);
  finish(2 * kWorkers * kSteps);
}

static pthread_spinlock_t spin_lock;

static void spin_step(long worker, int step) {
  if (pthread_spin_trylock(&spin_lock) != 0) pthread_spin_lock(&spin_lock);
  act(worker);
  pthread_spin_unlock(&spin_lock);
}

static void spin_locks(void) {
  pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
  run_workers(spin_step);
  finish(kWorkers * kSteps);
}

static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER, not_full = PTHREAD_COND_INITIALIZER;
static int stock;

static void condition_step(long worker, int step) {
  pthread_mutex_lock(&mutex);
  if (worker % 2 == 0) {
    while (stock == 3) pthread_cond_wait(&not_full, &mutex);
    ++stock;
    pthread_cond_signal(&not_empty);
  } else {
    while (stock == 0) {
      const struct timespec soon = in_microseconds(500);
      pthread_cond_timedwait(&not_empty, &mutex, &soon);
    }
    --stock;
    pthread_cond_broadcast(&not_full);
  }
  act(worker);
  pthread_mutex_unlock(&mutex);
}

static void conditions(void) {
  run_workers(condition_step);
  CHECK(stock == 0);
  finish(kWorkers * kSteps);
}

static pthread_barrier_t barrier;

static void barrier_step(long worker, int step) {
  const int result = pthread_barrier_wait(&barrier);
  if (result == PTHREAD_BARRIER_SERIAL_THREAD) act(worker);
}

static void barriers(void) {
  pthread_barrier_init(&barrier, NULL, kWorkers);
  run_workers(barrier_step);
  CHECK(pthread_barrier_destroy(&barrier) == 0);
  finish(kSteps);
}

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static uint64_t seen[kWorkers];

static void rwlock_step(long worker, int step) {
  if (step % 3 == 0) {
    if (pthread_rwlock_trywrlock(&rwlock) != 0) pthread_rwlock_wrlock(&rwlock);
    act(worker);
  } else {
    if (pthread_rwlock_tryrdlock(&rwlock) != 0) pthread_rwlock_rdlock(&rwlock);
    seen[worker] = mixed(seen[worker], digest);
  }
  dawdle(worker, step + 5);
  pthread_rwlock_unlock(&rwlock);
}

static void rwlocks(void) {
  run_workers(rwlock_step);
  for (int worker = 0; worker < kWorkers; ++worker) act(seen[worker]);
  finish(kWorkers * kSteps / 3 + kWorkers);
}

static sem_t semaphore;

static void semaphore_step(long worker, int step) {
  const struct timespec soon = in_microseconds(20);
  const int result = step % 2 ? sem_trywait(&semaphore) : sem_timedwait(&semaphore, &soon);
  if (result != 0) CHECK(sem_wait(&semaphore) == 0);
  act(worker);
  dawdle(worker, step + 5);
  sem_post(&semaphore);
}

static void semaphores(void) {
  sem_init(&semaphore, 0, 1);
  run_workers(semaphore_step);
  finish(kWorkers * kSteps);
}

static pthread_once_t flags[kSteps];
static __thread long own_number;

// Runs for each flag in turn, since every worker takes them in the same order.
static void initialise(void) {
  act(own_number);
  dawdle(own_number, acts);
}

static void once_step(long worker, int step) {
  own_number = worker;
  pthread_once(&flags[step], initialise);
}

static void once(void) {
  run_workers(once_step);
  finish(kSteps);
}

int main(int count, char** arguments) {
  static const struct scenario kScenarios[] = {
      {"mutexes", mutexes},       {"inheriting", inheriting}, {"robust", robust},
      {"spin_locks", spin_locks}, {"conditions", conditions}, {"barriers", barriers},
      {"rwlocks", rwlocks},       {"semaphores", semaphores}, {"once", once},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
