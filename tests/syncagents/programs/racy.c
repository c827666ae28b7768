// A data race. Built by mvee-cc -fmvee-order=all.
#include "tests/syncagents/programs/workers.h"

static uint64_t digest;

static void step(long worker, int number) { digest = mixed(digest, worker); }

int main(void) {
  run_workers(step);
  print_order(digest);
  return 0;
}
