// Instructions whose result the processor makes up.
#include <sys/mman.h>

#include "tests/programs/scenario.h"

static void random_reads(void) {
  uint64_t values[5] = {0};
  uint16_t half = 0;
  uint32_t word = 0;
  register uint64_t high __asm__("r12");
  __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(values[0]));
  __asm__ volatile("1: rdseed %0; jnc 1b" : "=r"(high));
  values[1] = high;
  __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(word));
  __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(half));
  __asm__ volatile("rdpid %0" : "=r"(values[4]));
  values[2] = word;
  values[3] = half;
  CHECK(values[0] != values[1]);
  require_equal_in_variants(values, sizeof values);
}

// Code that no file holds is not searched.
static void generated(void) {
  static const char kCode[] = "\x48\x0f\xc7\xf0\x73\xfa\xc3";  // 1: rdrand %rax; jnc 1b; ret
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, kCode, sizeof kCode);
  CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
  const uint64_t value = ((uint64_t(*)(void))page)();
  require_equal_in_variants(&value, sizeof value);
}

static void lookalike(void) {
  uint32_t value;
  __asm__ volatile("mov $0xf0c70f, %0" : "=r"(value));
  CHECK(value >> 8 == 0xf0c7);
}

// As gcc and as clang compile _xbegin().
static void transactions(void) {
  unsigned status = ~0U;
  __asm__ volatile("xbegin 1f; 1:" : "+a"(status));
  CHECK(status == 0);
  __asm__ volatile("xbegin 1f; mov $-1, %%eax; 1:" : "+a"(status));
  CHECK(status == 0);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {{"random_reads", random_reads},
                                               {"generated", generated},
                                               {"lookalike", lookalike},
                                               {"transactions", transactions}};
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
