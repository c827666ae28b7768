// Built by mvee-cc.
#include <omp.h>

#include "tests/syncagents/programs/workers.h"

static uint64_t digest;

static void act(void) {
#pragma omp critical
  digest = mixed(digest, omp_get_thread_num());
}

static void loops(void) {
  for (int round = 0; round < 10; ++round) {
    long sum = 0;
#pragma omp parallel num_threads(kWorkers - round % 2)
    {
#pragma omp for schedule(dynamic) reduction(+ : sum) nowait
      for (int step = 0; step < 50; ++step) {
        act();
        dawdle(0, step);
        sum += step;
      }
#pragma omp for schedule(guided) ordered
      for (int step = 0; step < 20; ++step) {
#pragma omp ordered
        act();
      }
#pragma omp single
      act();
#pragma omp sections
      {
        act();
#pragma omp section
        act();
      }
    }
    CHECK(sum == 50 * 49 / 2);
  }
  print_order(digest);
}

static void atomics(void) {
  long tickets = 0;
  double real = 1;
  long double wide = 0;
  omp_nest_lock_t lock;
  omp_init_nest_lock(&lock);
#pragma omp parallel num_threads(kWorkers)
  for (int step = 0; step < kSteps; ++step) {
    long ticket;
    double before;
#pragma omp atomic capture
    ticket = tickets++;
#pragma omp atomic capture
    before = real += omp_get_thread_num();
#pragma omp atomic
    wide += 1;
    if (!omp_test_nest_lock(&lock)) omp_set_nest_lock(&lock);
    digest = mixed(digest, ticket + (uint64_t)before);
    omp_unset_nest_lock(&lock);
    dawdle(omp_get_thread_num(), step);
  }
  CHECK(tickets == kWorkers * kSteps && wide == tickets);
  print_order(digest);
}

static void tasks(void) {
  int chains[16] = {0};
#pragma omp parallel num_threads(kWorkers)
#pragma omp single
  {
    for (int step = 0; step < 10 * (int)COUNT(chains); ++step) {
#pragma omp task depend(inout : chains[step % COUNT(chains)])
      {
        CHECK(chains[step % COUNT(chains)]++ == step / (int)COUNT(chains));
        act();
        dawdle(0, 4 * step);
      }
    }
#pragma omp taskwait
#pragma omp taskloop grainsize(4)
    for (int step = 0; step < 100; ++step) act();
  }
  print_order(digest);
}

int main(int count, char** arguments) {
  static const struct scenario kScenarios[] = {
      {"loops", loops}, {"atomics", atomics}, {"tasks", tasks}};
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
