// Functions that turn addresses into data, and that only .symtab names.
#include <pthread.h>
#include <sys/syscall.h>

#include "tests/programs/filter.h"
#include "tests/programs/scenario.h"

#define FUNCTION(name, code) \
  ".balign 16\n.type " #name ", @function\n" #name ": " code "\n.size " #name ", . - " #name "\n"

// The ways in which a function can begin. Each returns its argument.
__asm__(".pushsection .text\n"                                                           //
        FUNCTION(tiny, "mov %rdi, %rax; ret")                                            //
        FUNCTION(jumps, "jmp tiny")                                                      //
        FUNCTION(calls, "push %rbx; call tiny; pop %rbx; ret")                           //
        FUNCTION(calls_indirectly, "push %rbx; call *target(%rip); pop %rbx; ret")       //
        FUNCTION(branches, "test %edx, %edx; jz 1f; nop; 1: mov %rdi, %rax; ret")        //
        FUNCTION(loads, "mov target(%rip), %rax; jmp *%rax")                             //
        FUNCTION(loops, "xor %eax, %eax; 1: inc %rax; cmp $3, %rax; jne 1b; jmp tiny")   //
        FUNCTION(cramped, "mov %rdi, %rax; ret") "ud2\n"                                 //
        ".data\ntarget: .quad tiny\n.popsection");

typedef uintptr_t Identity(const void*);
__attribute__((visibility("hidden"))) Identity tiny, jumps, calls, calls_indirectly, branches,
    loads, loops, cramped;

static uintptr_t stack_address_through(Identity* function) {
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  const uintptr_t value = function(__builtin_frame_address(0));
  CHECK((uint32_t)value == (uint32_t)here);
  return value;
}

static void* use(void* function) {
  for (int round = 0; round < kWarmUpCalls; ++round) {
    const uintptr_t value = stack_address_through(function);
    require_equal_in_variants(&value, sizeof value);
  }
  return NULL;
}

// The length is an int in a register whose upper half is not zero, and the rest is on the stack.
void fill(int a, int b, int c, int d, long length, uintptr_t* out, long e, long f, double g);
__attribute__((noinline)) void fill(int a, int b, int c, int d, long length, uintptr_t* out, long e,
                                    long f, double g) {
  CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7.5);
  for (int index = 0; index < (int)length / (int)sizeof *out; ++index) out[index] = (uintptr_t)&a;
}

static void buffer(void) {
  __typeof__(fill)* volatile const function = fill;
  for (int round = 0; round < kWarmUpCalls; ++round) {
    uintptr_t words[4] = {[3] = (uintptr_t)words};
    function(1, 2, 3, 4, -8, words, 5, 6, 7.5);
    function(1, 2, 3, 4, 1L << 40 | 24, words, 5, 6, 7.5);
    require_equal_in_variants(words, 24);
    CHECK(words[3] == (uintptr_t)words);
  }
}

static void registers(void) {
  for (int round = 0; round < kWarmUpCalls; ++round) {
    uintptr_t rax, rdi = (uintptr_t)&rax, rsi = 2, rdx = 3, rcx = 4;
    register long r10 __asm__("r10") = 5;
    register long r11 __asm__("r11") = 6;
    __asm__ volatile("sub $128, %%rsp; call tiny; add $128, %%rsp"
                     : "=a"(rax), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+c"(rcx), "+r"(r10), "+r"(r11));
    CHECK(rdi == (uintptr_t)&rax && rsi == 2 && rdx == 3 && rcx == 4 && r10 == 5 && r11 == 6);
    require_equal_in_variants(&rax, sizeof rax);
  }
}

static void use_tiny(void) { use(tiny); }

static void tasks(void) {
  pthread_t threads[3];
  for (size_t i = 0; i < COUNT(threads); ++i) CHECK(!pthread_create(&threads[i], NULL, use, tiny));
  for (size_t i = 0; i < COUNT(threads); ++i) CHECK(!pthread_join(threads[i], NULL));
  CHECK(status_of(start_child(use_tiny)) == 0);
}

static void confined(void) {
  use(tiny);
  deny_call(SYS_getppid, SECCOMP_RET_ERRNO | EPERM);
  use(tiny);
  CHECK_FAILS(syscall(SYS_getppid), EPERM);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    Identity* function;
  } functions[] = {
      {"tiny", tiny},         {"jumps", jumps},
      {"calls", calls},       {"calls_indirectly", calls_indirectly},
      {"branches", branches}, {"loads", loads},
      {"loops", loops},       {"cramped", cramped},
  };
  for (size_t index = 0; argc > 1 && index < COUNT(functions); ++index) {
    if (strcmp(argv[1], functions[index].name) == 0) return use(functions[index].function) != NULL;
  }
  static const struct scenario kScenarios[] = {
      {"buffer", buffer}, {"registers", registers}, {"tasks", tasks}, {"confined", confined}};
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
