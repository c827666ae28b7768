// What only arm64 has, or does in another way than x86-64.
#include <asm/hwcap.h>
#include <limits.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

#define SEPARATE __attribute__((noipa))

static int channel[2];
static volatile sig_atomic_t ticks;

static void feed_at_third_tick(int signal) {
  if (++ticks == 3) CHECK(write(channel[1], "x", 1) == 1);
}

// The kernel borrows x7 at some stops, and x0 is both the first argument and the result.
static void keep_registers_through_restarts(void) {
  CHECK(pipe(channel) == 0);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = feed_at_third_tick, .sa_flags = SA_RESTART},
            NULL);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200000}, {0, 200000}}, NULL) == 0);
  char byte = 0;
  register long x0 __asm__("x0") = channel[0];
  register char* x1 __asm__("x1") = &byte;
  register long x2 __asm__("x2") = 1;
  register long x7 __asm__("x7") = 0x7777;
  register long x8 __asm__("x8") = SYS_read;
  __asm__ volatile("svc #0" : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x7), "+r"(x8) : : "memory");
  const int are_kept = x0 == 1 && x1 == &byte && x2 == 1 && x7 == 0x7777 && x8 == SYS_read;
  CHECK(are_kept && byte == 'x');
}

static void damage_frame(int signal, siginfo_t* info, void* context) {
  memset(((ucontext_t*)context)->uc_mcontext.__reserved, 0x55, 16);
}

static void leave_quietly(int signal) { _exit(0); }

static void return_through_damaged_frame(void) {
  signal(SIGSEGV, leave_quietly);
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = damage_frame, .sa_flags = SA_SIGINFO},
            NULL);
  raise(SIGUSR1);
  CHECK(!"the kernel took the frame");
}

// The C library leaves the restorer as the stack had it.
static void pass_leftover_restorer(void) {
  const uintptr_t action[4] = {(uintptr_t)SIG_IGN, 0, (uintptr_t)&ticks >> 40, 0};
  CHECK(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 8) == 0);
}

static void call_stand_ins(void) {
  for (long number = 300; number < 400; ++number) CHECK_FAILS(syscall(number, "/", 0, 0), ENOSYS);
}

static void read_frequency(void) {
  uint64_t frequency = 0;
  __asm__ volatile("mrs %0, cntfrq_el0" : "=r"(frequency));
  const uint64_t before = read_counter();
  usleep(200000);
  CHECK(frequency > 0 && read_counter() - before > frequency / 10);
}

static void show_hidden_features(void) {
  printf("%lx %lx\n", getauxval(AT_HWCAP) & (HWCAP_CPUID | HWCAP_SVE),
         getauxval(AT_HWCAP2) & (HWCAP2_RNG | HWCAP2_MTE | HWCAP2_BTI));
}

static volatile int lock = 1;

static void* unlock_later(void* unused) {
  usleep(50000);
  lock = 0;
  return NULL;
}

// A step makes each store-exclusive fail, which must neither hide this spin nor fake one.
static void spin_on_exclusive_swap(void) {
  const pthread_t other = start_thread(unlock_later, NULL);
  int held = 0, failed = 0;
  __asm__ volatile("1: ldaxr %w0, [%2]\n stxr %w1, %w3, [%2]\n cbnz %w1, 1b\n cbnz %w0, 1b"
                   : "=&r"(held), "=&r"(failed)
                   : "r"(&lock), "r"(1)
                   : "memory");
  result_of(other);
}

static volatile long count;

static void* look_at_count(void* unused) {
  usleep(1000);
  const long seen = count;
  require_equal_in_variants(&seen, sizeof seen);
  return NULL;
}

static void count_with_exclusive_stores(void) {
  const pthread_t other = start_thread(look_at_count, NULL);
  long value = 0, failed = 0;
  __asm__ volatile(
      "1: ldxr %0, [%2]\n add %0, %0, #1\n stxr %w1, %0, [%2]\n cbnz %w1, 1b\n tbz %0, #24, 1b"
      : "=&r"(value), "=&r"(failed)
      : "r"(&count)
      : "memory");
  result_of(other);
}

SEPARATE static long count_yields(long limit) {
  long laps = 0;
  for (; lock != 0 && laps != limit; ++laps) __asm__ volatile("yield");
  return laps;
}

// It does not sleep, since trapping soon ends while nobody waits to run.
static void* unlock_after_some_turns(void* unused) {
  for (int turn = 0; turn < 20; ++turn) sched_yield();
  lock = 0;
  return NULL;
}

// A loop that counts cannot be proved to spin. Once it has kept a thread waiting, its `yield`
// traps.
static void spin_with_yield(void) {
  for (int round = 0; round < 2; ++round) {
    lock = 1;
    const pthread_t other = start_thread(unlock_after_some_turns, NULL);
    const long laps = count_yields(round == 0 ? 1L << 25 : LONG_MAX);
    require_equal_in_variants(&laps, sizeof laps);
    result_of(other);
  }
}

// Each begins with an instruction that a hook must move, and returns an address.
uintptr_t begins_with_address(void);
uintptr_t begins_with_branch(long takes_it);
uintptr_t begins_with_jump(void);
__asm__(
    ".text\n .macro function name\n .type \\name, %function\n \\name:\n .endm\n"
    "function begins_with_address\n adrp x0, count\n add x0, x0, :lo12:count\n ret\n"
    ".size begins_with_address, 12\n"
    "function begins_with_branch\n cbnz x0, 1f\n ret\n 1: mov x0, sp\n ret\n"
    ".size begins_with_branch, 16\n"
    "function begins_with_jump\n b 1f\n 1: mov x0, sp\n ret\n .size begins_with_jump, 12\n");

SEPARATE void make_token(int a, char* out, int size, int d, int e, int f, int g, int h,
                         long on_stack) {
  snprintf(out, size, "%ld %p", on_stack, (void*)out);
}

static void use_hooked_functions(void) {
  char token[32] = {0};
  make_token(1, token, sizeof token, 4, 5, 6, 7, 8, 9);
  const uintptr_t results[] = {begins_with_address(), begins_with_branch(1), begins_with_jump()};
  CHECK(token[0] == '9' && begins_with_branch(0) == 0 &&
        results[0] % 4096 == (uintptr_t)&count % 4096);
  require_equal_in_variants(token, sizeof token);
  require_equal_in_variants(results, sizeof results);
}

SEPARATE int serve_request(int served) {
  char request = 0;
  if (read(STDIN_FILENO, &request, 1) != 1) exit(0);
  ++count;
  if (request == '!') printf("%p\n", (void*)&request);
  printf("%d %ld\n", served, count);
  return served + 1;
}

static void serve(void) {
  for (int served = 0;;) served = serve_request(served);
}

static void overflow_block(void) {
  volatile char* volatile block = malloc(20);
  block[20] = 'x';
  free((void*)block);
  puts("unnoticed");
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"restarts", keep_registers_through_restarts},
      {"damaged_frame", return_through_damaged_frame},
      {"leftover_restorer", pass_leftover_restorer},
      {"stand_ins", call_stand_ins},
      {"frequency", read_frequency},
      {"features", show_hidden_features},
      {"exclusive_swap", spin_on_exclusive_swap},
      {"exclusive_count", count_with_exclusive_stores},
      {"yield", spin_with_yield},
      {"hooked", use_hooked_functions},
      {"serve", serve},
      {"overflow", overflow_block},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
