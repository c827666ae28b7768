// Stands in for the agent, and checks which accesses mvee-cc reports to it. Runs without mvee.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#include "syncagents/protocol/slots.h"

// `inside` goes up at the beginning of a pair and down at its end.
__attribute__((used, externally_visible)) struct {
  const volatile void* word;
  long pairs, inside;
} calls;

__asm__(
    ".pushsection .text\n.globl on_begin, on_end\n"
    "on_begin: mov %rdi, calls(%rip); incq calls+8(%rip); incq calls+16(%rip); ret\n"
    "on_end: decq calls+16(%rip); ret\n"
    ".popsection");
void on_begin(void), on_end(void);

static int failures;

static __attribute__((noipa)) void expect(const volatile void* word, long pairs, const char* code) {
  if (calls.pairs != pairs || calls.inside != 0 || (pairs != 0 && calls.word != word)) {
    printf("%s: %ld pairs, %ld open, at %p\n", code, calls.pairs, calls.inside, calls.word);
    ++failures;
  }
  calls.pairs = calls.inside = 0;
}

#define EXPECT(pairs, word, ...)          \
  do {                                    \
    __VA_ARGS__;                          \
    expect(&(word), pairs, #__VA_ARGS__); \
  } while (0)

long sink;

#define CHECK_SIZE(type)                                                              \
  do {                                                                                \
    static type w, e;                                                                 \
    EXPECT(1, w, sink = __atomic_load_n(&w, __ATOMIC_RELAXED));                       \
    EXPECT(1, w, __atomic_store_n(&w, 1, __ATOMIC_RELEASE));                          \
    EXPECT(1, w, sink = __atomic_exchange_n(&w, 2, __ATOMIC_SEQ_CST));                \
    EXPECT(1, w, sink = __atomic_compare_exchange_n(&w, &e, 3, 1, 5, 5));             \
    EXPECT(1, w, type l = 1; sink = __atomic_compare_exchange_n(&w, &l, 3, 0, 5, 5)); \
    EXPECT(1, w, sink = __atomic_fetch_nand(&w, 5, __ATOMIC_SEQ_CST));                \
    EXPECT(1, w, sink = __atomic_sub_fetch(&w, 1, __ATOMIC_SEQ_CST) == 0);            \
    EXPECT(1, w, sink = (__atomic_fetch_or(&w, 4, __ATOMIC_SEQ_CST) & 4) != 0);       \
    EXPECT(1, w, sink = __sync_fetch_and_add(&w, 1));                                 \
    EXPECT(1, w, sink = __sync_bool_compare_and_swap(&w, 1, 2));                      \
    EXPECT(1, w, sink = __sync_lock_test_and_set(&w, 1));                             \
    EXPECT(1, w, __sync_lock_release(&w));                                            \
  } while (0)

atomic_int atomic;
atomic_flag flag;
volatile int changing;
volatile struct { int low : 3, high : 5; } fields;
int ordinary[100];
double real;
__int128 wide;

// A leaf would keep its array below the stack pointer, where a call's return address goes.
static __attribute__((noipa)) int leaf(int value) {
  volatile int kept[4] = {value, value, value, value};
  ++atomic;
  return kept[0] + kept[1] + kept[2] + kept[3];
}

static void install(uintptr_t slot, void (*function)(void)) {
  __asm__ volatile("mov %1, %%fs:(%0)" : : "r"(slot), "r"(function) : "memory");
}

int main(void) {
  install(MVEE_SLOT_BEGIN, on_begin);
  install(MVEE_SLOT_END, on_end);
  CHECK_SIZE(uint8_t);
  CHECK_SIZE(uint16_t);
  CHECK_SIZE(uint32_t);
  CHECK_SIZE(uint64_t);
  EXPECT(1, wide, __sync_fetch_and_add(&wide, 1));
  EXPECT(1, atomic, sink = atomic);
  EXPECT(1, atomic, atomic += 2);
  EXPECT(1, flag, sink = atomic_flag_test_and_set(&flag));
  EXPECT(1, flag, atomic_flag_clear(&flag));
  EXPECT(2, real, _Pragma("omp atomic") real += 2);
  EXPECT(1, atomic, failures += leaf(5) != 20);
  EXPECT(2 * VOLATILE_PAIRS, changing, changing = changing + 1);
  EXPECT(VOLATILE_PAIRS, fields, sink = fields.high);
  EXPECT(0, ordinary, for (int i = 0; i < 100; ++i) ordinary[i] += sink);
  EXPECT(0, atomic, atomic_thread_fence(memory_order_seq_cst));
  return failures;
}
