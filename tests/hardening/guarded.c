// Scenarios for the guards around IP-MON. Those that take a wild pointer print their pid, and then
// get it from the test in a signal.
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/programs/scenario.h"

enum { kRounds = 400, kPage = 4096, kKeys = 16 };

static long put_byte(int fd) { return syscall(SYS_write, fd, "x", 1L, 0L, 0L, 0L); }

static uint64_t receive(void) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGRTMIN);
  siginfo_t signal;
  CHECK(sigwaitinfo(&awaited, &signal) == SIGRTMIN);
  return (uint64_t)signal.si_value.sival_ptr;
}

// Returns the test's first word, once IP-MON has taken over the calls that the scenarios make.
static void* meet_test(void) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGRTMIN);
  CHECK(sigprocmask(SIG_BLOCK, &awaited, NULL) == 0);
  warm_up_read_and_write();
  const int zero = open("/dev/zero", O_RDWR);
  for (int call = 0; call < kWarmUpCalls; ++call) {
    char byte;
    const struct iovec part = {&byte, 1};
    CHECK(readv(zero, &part, 1) == 1 && put_byte(zero) == 1);
  }
  close(zero);
  printf("%d\n", getpid());
  return (void*)receive();
}

static void wait_only(void) { meet_test(); }

static void* load_from(void* address) { return (void*)(intptr_t) * (volatile char*)address; }

static void wild_load(void) { load_from(meet_test()); }

static void wild_load_in_thread(void) { result_of(start_thread(load_from, meet_test())); }

static void wild_store(void) { *(volatile char*)meet_test() = 0; }

static void report(ssize_t result) { puts(result < 0 ? strerrorname_np(errno) : "done"); }

static void wild_read(void) { report(read(open("/dev/zero", O_RDONLY), meet_test(), 1)); }

static void wild_readv(void) {
  const struct iovec part = {meet_test(), 1};
  report(readv(open("/dev/zero", O_RDONLY), &part, 1));
}

static void wild_write(void) { report(write(creat("out", 0600), meet_test(), 1)); }

static void one_write(void) {
  const int out = creat("out", 0600);
  meet_test();
  put_byte(out);
}

// Calls one of IP-MON's `syscall` instructions, with the key in every argument that can have it.
static void wild_call(void) {
  const uint64_t out = creat("out", 0600);
  const void* instruction = meet_test();
  uint64_t number = receive();
  const uint64_t key = receive();
  static char buffer[kPage] = "x";
  register uint64_t last __asm__("r9") = key;
  __asm__ volatile("call *%[instruction]"
                   : "+a"(number)
                   : [instruction] "b"(instruction), "D"(out | key), "S"(buffer), "d"(1L), "r"(last)
                   : "rcx", "r11", "memory");
  _exit((int64_t)number < 0);
}

static uint32_t rights(void) {
  uint32_t value;
  __asm__ volatile("rdpkru" : "=a"(value) : "c"(0) : "rdx");
  return value;
}

static void own_keys(void) {
  warm_up_read_and_write();
  const int key = pkey_alloc(0, 0);
  char* page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(key > 0 && pkey_mprotect(page, kPage, PROT_READ | PROT_WRITE, key) == 0);
  const int zero = open("/dev/zero", O_RDONLY);
  const int out = creat("out", 0600);
  for (int denied = 0; denied <= PKEY_DISABLE_WRITE; ++denied) {
    CHECK(pkey_set(key, denied) == 0);
    const uint32_t before = rights();
    CHECK(read(zero, page, 1) == (denied == 0 ? 1 : -1));
    CHECK(write(out, page, 1) == (denied == PKEY_DISABLE_ACCESS ? -1 : 1));
    CHECK(rights() == before);
  }
}

static void foreign_keys(void) {
  warm_up_read_and_write();
  char* page = mmap(NULL, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int key = 1; key < kKeys; ++key) {
    CHECK_FAILS(pkey_mprotect(page, kPage, PROT_READ, key), EINVAL);
    CHECK_FAILS(pkey_free(key), EINVAL);
  }
}

// Takes each key before any site is hot.
static void all_keys(void) {
  for (int key = 1; key < kKeys; ++key) CHECK(pkey_alloc(0, 0) == key);
  warm_up_read_and_write();
}

static const uint64_t kStatusFlags = 0xcd5;  // with the direction flag

__attribute__((noinline)) static void check_call(uint64_t flags) {
  uint64_t after, result, third = 0x1122334455667788;
  register uint64_t fixed __asm__("r15") = 0x99;
  __asm__ volatile("push %[flags]; popf; mov %[number], %%eax; syscall; pushf; pop %[after]; cld"
                   : "=&a"(result), "+d"(third), [after] "=r"(after), "+r"(fixed)
                   : [flags] "r"(flags), [number] "i"(SYS_getuid)
                   : "rcx", "r11", "cc");
  CHECK(result == getuid() && third == 0x1122334455667788 && fixed == 0x99);
  CHECK((after & kStatusFlags) == flags);
}

__attribute__((noinline)) static uint64_t check_time_stamp(uint64_t flags) {
  uint64_t after, low, high, counter = 0x1122334455667788;
  register uint64_t spare __asm__("r11") = 0x99;
  __asm__ volatile("push %[flags]; popf; mov $0, %%eax; rdtsc; pushf; pop %[after]; cld"
                   : "=&a"(low), "=&d"(high), "+c"(counter), [after] "=r"(after), "+r"(spare)
                   : [flags] "r"(flags)
                   : "cc");
  CHECK(counter == 0x1122334455667788 && spare == 0x99 && (after & kStatusFlags) == flags);
  return high << 32 | low;
}

static void registers(void) {
  uint64_t time = 0;
  for (int round = 0; round < kRounds; ++round) {
    const uint64_t flags = (round * 0x9e3779b1U >> 16) & kStatusFlags;
    check_call(flags);
    const uint64_t before = time;
    time = check_time_stamp(flags);
    CHECK(time >= before);
  }
  require_equal_in_variants(&time, sizeof time);
}

// Generated code is never rewritten.
static void generated_site(void) {
  static const uint8_t kCode[] = {0xb8, SYS_getppid, 0, 0, 0, 0x0f, 0x05, 0xc3};
  void* page =
      mmap(NULL, kPage, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, kCode, sizeof kCode);
  const pid_t parent = getppid();
  for (int round = 0; round < kRounds; ++round) CHECK(((pid_t(*)(void))page)() == parent);
}

static void unchanged_code(void) {
  uint8_t before[8];
  pid_t (*volatile function)(void) = getppid;
  memcpy(before, (void*)function, sizeof before);
  for (int round = 0; round < kRounds; ++round) function();
  puts(memcmp(before, (void*)function, sizeof before) == 0 ? "unchanged" : "rewritten");
}

static uint64_t gs_base(void) {
  uint64_t base;
  __asm__ volatile("rdgsbase %0" : "=r"(base));
  return base;
}

static void read_gs(void) {
  const uint64_t before = gs_base();
  warm_up_read_and_write();
  puts(gs_base() == before ? "unchanged" : "IP-MON's");
}

static void write_gs(void) {
  static const char kOwn[kPage] = "own";
  warm_up_read_and_write();
  __asm__ volatile("wrgsbase %0" : : "r"(kOwn) : "memory");
  for (int round = 0; round < kRounds; ++round) {
    char first;
    getppid();
    if (round == kRounds / 2) umask(0);  // which goes to GHUMVEE
    __asm__ volatile("mov %%gs:0, %0" : "=q"(first));
    CHECK(first == 'o' && gs_base() == (uint64_t)kOwn);
  }
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario kScenarios[] = {
      {"wait", wait_only},
      {"load", wild_load},
      {"load_in_thread", wild_load_in_thread},
      {"store", wild_store},
      {"read", wild_read},
      {"readv", wild_readv},
      {"write", wild_write},
      {"one_write", one_write},
      {"call", wild_call},
      {"own_keys", own_keys},
      {"foreign_keys", foreign_keys},
      {"all_keys", all_keys},
      {"registers", registers},
      {"generated_site", generated_site},
      {"unchanged_code", unchanged_code},
      {"read_gs", read_gs},
      {"write_gs", write_gs},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
