// Crashes in the way that its argument names, beneath frames that are hard to unwind.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))

int* volatile nowhere;
void (*volatile wild)(void) = (void (*)(void))0x1234560;
volatile int calls;
long table[4096];

SEPARATE static void crash(void) {
  ++calls;
  *nowhere = 1;
}

static inline __attribute__((always_inline)) void inner(void) {
  crash();
  calls += 2;  // the inlined line
}

static inline __attribute__((always_inline)) void outer(void) {
  inner();
  calls += 3;
}

// The compiler describes this frame with expressions.
SEPARATE static void realigned(int size) {
  _Alignas(64) volatile char block[64];
  volatile char* more = alloca(size);
  block[0] = more[0] = 1;
  outer();
  calls += block[0];
}

SEPARATE static int compare(const void* left, const void* right) {
  realigned(*(const int*)left + *(const int*)right);
  return 0;
}

SEPARATE static void* sort(void* unused) {
  int numbers[] = {4, 3, 2, 1};
  qsort(numbers, 4, sizeof(int), compare);
  return unused;
}

SEPARATE static void handler(int number) {
  outer();
  calls += number;
}

// As in musl, the code that the handler returns to has no unwind table.
void bare_restorer(void);
__asm__(".text\n nop\n bare_restorer: mov $15, %rax\n syscall");

SEPARATE static void interrupt(int bare) {
  const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  sigaltstack(&stack, NULL);
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  if (bare) {
    const unsigned long has_restorer = 0x04000000;
    const unsigned long raw[] = {(unsigned long)handler, has_restorer, (unsigned long)bare_restorer,
                                 0};
    syscall(SYS_rt_sigaction, SIGUSR1, raw, NULL, 8);
  }
  raise(SIGUSR1);
  ++calls;
}

SEPARATE static void call_wild(void) {
  wild();
  ++calls;
}

SEPARATE static void smash(void) {
  volatile char* frame = __builtin_dwarf_cfa();
  for (int i = -8; i < 256; ++i) frame[i] = 'A';
  crash();
  ++calls;
}

SEPARATE static void recurse(int depth) {
  depth == 0 ? crash() : recurse(depth - 1);
  ++calls;
}

int main(int argc, char** argv) {
  const char* how = argc > 1 ? argv[1] : "";
  pthread_t thread;
  if (strcmp(how, "sort") == 0) sort(NULL);
  if (strcmp(how, "signal") == 0) interrupt(0);
  if (strcmp(how, "bare-signal") == 0) interrupt(1);
  if (strcmp(how, "wild") == 0) call_wild();
  if (strcmp(how, "smash") == 0) smash();
  if (strcmp(how, "recurse") == 0) recurse(10000);
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "printf") == 0) printf("%d %s\n", argc, (const char*)wild);
  if (strcmp(how, "vdso") == 0) clock_getres(CLOCK_MONOTONIC, (struct timespec*)wild);
  if (strcmp(how, "thread") == 0 && pthread_create(&thread, NULL, sort, NULL) == 0) {
    pthread_join(thread, NULL);
  }
  return calls;
}
