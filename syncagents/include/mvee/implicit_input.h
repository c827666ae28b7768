/* For programs that turn an address into data on purpose, as a seed or a hash.
 *
 *   unsigned long seed = (unsigned long)&seed;
 *   mvee_replicate(&seed, sizeof seed);
 *
 * Under mvee every variant then holds the leader's bytes. Without mvee nothing changes. No library
 * is needed.
 *
 * mvee no longer notices if these bytes disclose an address, so replicate as little as will do. */
#ifndef MVEE_IMPLICIT_INPUT_H
#define MVEE_IMPLICIT_INPUT_H

/* The request is a getppid call, whose arguments the kernel ignores: the data, its size, and these
 * two words. */
#define MVEE_REPLICATE_MAGIC_1 0x5e1c9a73
#define MVEE_REPLICATE_MAGIC_2 0x2bd46f08

#ifndef __ASSEMBLER__
#include <stddef.h>

/* All variants must get here with the same size, which is below 2 GiB, and `data` must be writable.
 * It must hold no pointer that the program will follow. Keeps errno, and may be called from a
 * signal handler. */
#if defined(__GNUC__) && defined(__linux__) && defined(__x86_64__) && defined(__LP64__)
static __inline__ void mvee_replicate(void* data, size_t size) {
  long number = 110; /* getppid */
  /* The two words never outlive the call, or a later plain getppid could be taken for a request. */
  __asm__ __volatile__(
      "{movl %3, %%edx|mov edx, %3}\n\t"
      "{movl %4, %%r10d|mov r10d, %4}\n\t"
      "syscall\n\t"
      "{xorl %%edx, %%edx|xor edx, edx}\n\t"
      "{xorl %%r10d, %%r10d|xor r10d, r10d}"
      : "+a"(number)
      : "D"(data), "S"(size), "i"(MVEE_REPLICATE_MAGIC_1), "i"(MVEE_REPLICATE_MAGIC_2)
      : "rcx", "rdx", "r10", "r11", "cc", "memory");
}
#elif defined(__GNUC__) && defined(__linux__) && defined(__aarch64__) && defined(__LP64__)
static __inline__ void mvee_replicate(void* data, size_t size) {
  register void* first __asm__("x0") = data;
  register size_t second __asm__("x1") = size;
  __asm__ __volatile__(
      "movz w2, %2\n\tmovk w2, %3, lsl #16\n\t"
      "movz w3, %4\n\tmovk w3, %5, lsl #16\n\t"
      "mov x8, #173\n\t" /* getppid */
      "svc #0\n\t"
      "mov x2, #0\n\tmov x3, #0"
      : "+r"(first)
      : "r"(second), "i"(MVEE_REPLICATE_MAGIC_1 & 0xffff), "i"(MVEE_REPLICATE_MAGIC_1 >> 16),
        "i"(MVEE_REPLICATE_MAGIC_2 & 0xffff), "i"(MVEE_REPLICATE_MAGIC_2 >> 16)
      : "x2", "x3", "x8", "memory");
}
#else
#define mvee_replicate(data, size) ((void)(data), (void)(size))
#endif

#endif
#endif
