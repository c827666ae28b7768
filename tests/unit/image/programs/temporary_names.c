// Prints a number made as gnulib made temporary names in 2021, but without the clock. Linked
// statically, it holds glibc's generator as well.
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static uint64_t next_bits(uint64_t previous, int from_kernel) {
  uint64_t bits = 0;
  if (from_kernel && getrandom(&bits, sizeof bits, GRND_NONBLOCK) == sizeof bits) return bits;
  return 2862933555777941757 * previous + 3037000493;
}

__attribute__((noinline)) uint64_t unused_name(int from_kernel) {
  uint64_t value = (uintptr_t)&value / alignof(max_align_t);
  for (unsigned attempt = 0; attempt < 62 * 62 * 62; ++attempt) {
    value = next_bits(value, from_kernel);
    if (access("/nonexistent/name", F_OK) != 0) break;
  }
  return value;
}

// Another user of the multiplier, which the hook must leave alone.
__attribute__((noinline)) uint64_t hash_of_stack(void) {
  uint64_t value = (uintptr_t)&value / 16;
  return value * 2862933555777941757 + 1;
}

int main(int argc, char** argv) {
  if (argc > 1) return mkstemp(argv[1]) < 0;
  printf("%lx %lx\n", unused_name(argc > 2), hash_of_stack());
  return 0;
}
