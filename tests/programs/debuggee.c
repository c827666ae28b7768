// Material for messages, logs and probes. Each scenario ends well natively.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/programs/scenario.h"

#define SEPARATE __attribute__((noipa))

static char** arguments;
volatile long counter;
volatile char large[100];

// Divergences.

// What is left of a pointer whose low half has been overwritten.
static void send_padding(void) {
  union {
    const volatile void* earlier;
    uint32_t id;
  } volatile record = {&counter};
  record.id = 7;
  CHECK(write(STDOUT_FILENO, (const void*)&record, sizeof record) == sizeof record);
}

static void print_hash(void) {
  printf("%020lu\n", (unsigned long)((uintptr_t)&counter >> 40) * 7919 % 100003);
}

// As a collector does whose tables are indexed by address.
static void protect_by_address(void) {
  char* const table = mmap(NULL, 128 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(table + ((uintptr_t)table >> 40) * 4096, 4096, PROT_READ) == 0);
}

static void print_in_decimal(void) { printf("at %015lu\n", (unsigned long)&counter); }

static void print_after_escapes(void) { printf("\033[2J\a\x9b%p\n", (void*)&counter); }

SEPARATE static void print_in_handler(int signal) {
  const uintptr_t address = (uintptr_t)&counter;
  if (write(STDOUT_FILENO, &address, sizeof address) != sizeof address) _exit(1);
}

SEPARATE static void leak_beneath_signal(void) {
  signal(SIGUSR1, print_in_handler);
  raise(SIGUSR1);
  ++counter;
}

// A call without an outside effect, which a leader in IP-MON does not wait at.
SEPARATE static void look_up_address(void) {
  char name[32];
  for (int round = 0; round < kWarmUpCalls; ++round) access("nothing", F_OK);
  snprintf(name, sizeof name, "%p", (void*)&counter);
  access(name, F_OK);
  puts("done");
}

static void leak_with_shared_file(void) {
  const int file = memfd_create("board", 0);
  CHECK(ftruncate(file, 4096) == 0);
  CHECK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != MAP_FAILED);
  print_hash();
}

SEPARATE static void leak_with_smashed_stack(void) {
  volatile char* frame = __builtin_dwarf_cfa();
  for (int index = -8; index < 64; ++index) frame[index] = 'A';
  const uintptr_t address = (uintptr_t)&counter;
  _exit(write(STDOUT_FILENO, &address, sizeof address) != sizeof address);
}

static volatile int is_waiting;

SEPARATE static void* wait_forever(void* unused) {
  is_waiting = 1;
  for (;;) pause();
  return unused;
}

static void start_waiting_thread(void) {
  start_thread(wait_forever, NULL);
  while (!is_waiting) usleep(1000);
}

SEPARATE static void leak_beside_thread(void) {
  start_waiting_thread();
  print_in_handler(0);
}

static void log_address_then_print(void) {
  const int log = open("app.log", O_WRONLY | O_CREAT | O_APPEND, 0666);
  // Each variant's lines have a length of their own.
  const int width = (int)((uintptr_t)&counter >> 40) + 16;
  for (int round = 0; round < kWarmUpCalls; ++round) {
    CHECK(dprintf(log, "%*p\n", getenv("UNEVEN") != NULL ? width : 0, (void*)&counter) > 0);
  }
  puts("harmless");
  // The same number now stands for another file.
  close(log);
  CHECK(open("other", O_WRONLY | O_CREAT, 0666) == log);
  if (getenv("THEN_LEAK") != NULL) dprintf(log, "%p\n", (void*)&counter);
}

// Probes.

SEPARATE void tick(void) {
  counter = counter + 1;  // the watched store
}

SEPARATE static void tick_thrice(void) {
  for (int round = 0; round < 3; ++round) tick();
  large[0] = 1;
  printf("%ld\n", counter);
}

SEPARATE static void* tick_in_thread(void* unused) {
  tick();
  return unused;
}

static void tick_everywhere(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, tick_in_thread, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(status_of(start_child(tick)) == 0);
  execl(arguments[0], arguments[0], "ticks", NULL);
}

static void (*plugin_entry)(void);
static int go[2];

SEPARATE static void* use_plugin_when_told(void* unused) {
  char byte;
  CHECK(read(go[0], &byte, 1) == 1);
  plugin_entry();
  return unused;
}

// The second thread is waiting in a call by the time that the library is loaded.
SEPARATE static void use_plugin(void) {
  pthread_t thread;
  CHECK(pipe(go) == 0 && pthread_create(&thread, NULL, use_plugin_when_told, NULL) == 0);
  usleep(10000);
  void* plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
  CHECK(plugin != NULL);
  plugin_entry = (void (*)(void))dlsym(plugin, "plugin_entry");
  plugin_entry();
  CHECK(write(go[1], "", 1) == 1 && pthread_join(thread, NULL) == 0);
}

#ifdef __x86_64__
// Each function begins with an instruction that is awkward to step over.
long begins_with_call(void);
void begins_with_store(int* target);
void begins_with_repeat(char* target, long unused, long unused_too, long count);
__asm__(
    ".macro function name\n .type \\name, @function\n \\name:\n .endm\n"
    "function begins_with_call\n syscall\n mov %r11, %rax\n ret\n"
    "function begins_with_store\n movl $1, (%rdi)\n ret\n"
    "function begins_with_repeat\n rep stosb\n ret\n");

static sigjmp_buf escape;
static volatile int traps;

static void count_trap(int signal) { traps = traps + 1; }

static void leave_fault(int signal, siginfo_t* info, void* context) {
  CHECK((((ucontext_t*)context)->uc_mcontext.gregs[REG_EFL] & 0x100) == 0);
  siglongjmp(escape, 1);
}

static void run_awkward_instructions(void) {
  sigset_t trap;
  sigemptyset(&trap);
  sigaddset(&trap, SIGTRAP);
  signal(SIGTRAP, count_trap);
  sigprocmask(SIG_BLOCK, &trap, NULL);

  long flags = SYS_getppid;
  __asm__ volatile("sub $128, %%rsp\n call begins_with_call\n add $128, %%rsp"
                   : "+a"(flags)
                   :
                   : "rcx", "r11", "memory");
  CHECK((flags & 0x100) == 0);
  char bytes[16];
  begins_with_repeat(bytes, 0, 0, sizeof bytes);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = leave_fault, .sa_flags = SA_SIGINFO},
            NULL);
  if (sigsetjmp(escape, 1) == 0) begins_with_store(NULL);

  sigset_t before;
  sigprocmask(SIG_UNBLOCK, &trap, &before);
  CHECK(sigismember(&before, SIGTRAP));
  __asm__ volatile("int3");
  CHECK(traps == 1);
}
#endif

// Inspection.

static volatile sig_atomic_t is_told;

static void note_signal(int signal) { is_told = 1; }

SEPARATE static void await_line(void) {
  char byte = 0;
  start_waiting_thread();
  printf("%d\n", getpid());
  CHECK(read(STDIN_FILENO, &byte, 1) == 1);
  printf("got %c\n", byte);
}

SEPARATE static void spin_until_told(void) {
  signal(SIGUSR1, note_signal);
  printf("%d\n", getpid());
  while (!is_told) {
  }
  puts("told");
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"padding", send_padding},
      {"hash", print_hash},
      {"place", protect_by_address},
      {"decimal", print_in_decimal},
      {"escapes", print_after_escapes},
      {"handler", leak_beneath_signal},
      {"look_up", look_up_address},
      {"shared_file", leak_with_shared_file},
      {"smashed", leak_with_smashed_stack},
      {"beside_thread", leak_beside_thread},
      {"log", log_address_then_print},
      {"ticks", tick_thrice},
      {"ticks_everywhere", tick_everywhere},
      {"plugin", use_plugin},
#ifdef __x86_64__
      {"awkward", run_awkward_instructions},
#endif
      {"await_line", await_line},
      {"spin", spin_until_told},
  };
  arguments = argv;
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
