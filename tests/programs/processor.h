// What the test programs need of the instruction set.
#pragma once

#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#ifdef __aarch64__

#define CONTEXT_PC(context) ((context)->uc_mcontext.pc)
#define CONTEXT_RESULT(context) ((context)->uc_mcontext.regs[0])

static inline uint64_t read_counter(void) {
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

static inline uint64_t read_counter_and_core(unsigned* core) {
  *core = 0;
  return read_counter();
}

#define crash()                 \
  do {                          \
    __asm__ volatile("udf #0"); \
    __builtin_unreachable();    \
  } while (0)

// A function that makes this call, and how it begins: mov x8, #number; svc #0; ret
enum { kFirstByteOfCall = 0x08, kFirstByteMask = 0x1f };
static inline void emit_call(unsigned char* code, int number) {
  const uint32_t words[] = {0xd2800008 | number << 5, 0xd4000001, 0xd65f03c0};
  memcpy(code, words, sizeof words);
}

#else

#include <x86intrin.h>

#define CONTEXT_PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define CONTEXT_RESULT(context) ((context)->uc_mcontext.gregs[REG_RAX])

static inline uint64_t read_counter(void) { return __rdtsc(); }
static inline uint64_t read_counter_and_core(unsigned* core) { return __rdtscp(core); }

#define crash() __builtin_trap()

// A function that makes this call, and how it begins: mov $number, %eax; syscall; ret
enum { kFirstByteOfCall = 0xb8, kFirstByteMask = 0xff };
static inline void emit_call(unsigned char* code, int number) {
  const unsigned char bytes[] = {0xb8, number, 0, 0, 0, 0x0f, 0x05, 0xc3};
  memcpy(code, bytes, sizeof bytes);
}

#endif
