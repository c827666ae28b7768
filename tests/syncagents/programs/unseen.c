// Built by mvee-cc, which does not look into inline assembly.
#include "tests/syncagents/programs/workers.h"

static long counter;

static void step(long worker, int number) {
  __asm__ volatile("lock incq %0" : "+m"(counter));  // the test names this line
}

int main(void) {
  run_workers(step);
  CHECK(counter == kWorkers * kSteps);
  return 0;
}
