// Calls of mvee_replicate.
#include <sys/syscall.h>

#include "syncagents/include/mvee/implicit_input.h"
#include "tests/programs/scenario.h"

static void omitted(void) {
  const uintptr_t seed = (uintptr_t)&seed;
  require_equal_in_variants(&seed, sizeof seed);
}

static void seeds(void) {
  for (int round = 0; round < kWarmUpCalls; ++round) {
    uintptr_t seed = (uintptr_t)&seed + round;
    errno = EDOM;
    mvee_replicate(&seed, sizeof seed);
    CHECK(errno == EDOM);
    require_equal_in_variants(&seed, sizeof seed);
  }
}

static void sizes(void) {
  static uintptr_t words[1 << 18];
  const size_t counts[] = {0, 1, 513, COUNT(words)};
  for (int round = 0; round < kWarmUpCalls; ++round) {
    const size_t count = counts[round % COUNT(counts)];
    for (size_t index = 0; index < count; ++index) words[index] = (uintptr_t)&words[index];
    mvee_replicate(words, count * sizeof *words);
    require_equal_in_variants(words, count * sizeof *words);
  }
}

static void neighbour(void) {
  uintptr_t words[2] = {(uintptr_t)words, (uintptr_t)words};
  mvee_replicate(words, sizeof *words);
  require_equal_in_variants(words, sizeof words);
}

// The second call finds the registers as the first one left them.
static void plain_getppid(void) {
  static uintptr_t word;
  mvee_replicate(&word, sizeof word);
  long number = SYS_getppid;
  __asm__ volatile("mov %%rdi, (%%rdi); syscall"
                   : "+a"(number)
                   : "D"(&word), "S"(sizeof word)
                   : "rcx", "r11", "memory");
  require_equal_in_variants(&word, sizeof word);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"omitted", omitted},
      {"seeds", seeds},
      {"sizes", sizes},
      {"neighbour", neighbour},
      {"plain_getppid", plain_getppid},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
