// What Firefox does, in small.
#include <asm/prctl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/programs/scenario.h"

enum { kCalls = 2000 };

static void send_word(int socket, uintptr_t word, int descriptor) {
  char odd[3] = "ab";
  struct iovec parts[] = {{odd, sizeof odd}, {&word, sizeof word}};
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof descriptor)];
  } control = {.header = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
  const struct msghdr message = {.msg_iov = parts,
                                 .msg_iovlen = COUNT(parts),
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
  CHECK(sendmsg(socket, &message, 0) == sizeof odd + sizeof word);
}

static uintptr_t receive_word(int socket) {
  char odd[3];
  uintptr_t word = 0;
  struct iovec parts[] = {{odd, sizeof odd}, {&word, sizeof word}};
  char control[CMSG_SPACE(sizeof(int))];
  struct msghdr message = {NULL, 0, parts, COUNT(parts), control, sizeof control};
  CHECK(recvmsg(socket, &message, 0) == sizeof odd + sizeof word && strcmp(odd, "ab") == 0);
  int descriptor = -1;
  memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof descriptor);
  CHECK(close(descriptor) == 0);
  return word;
}

// The child prints the top byte that it gets.
static void send_to_child(uintptr_t word) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    uintptr_t got = 0;
    for (int call = 0; call <= kWarmUpCalls; ++call) got = receive_word(ends[1]);
    CHECK((uint32_t)got == (uint32_t)word);
    printf("%d\n", (int)(got >> 40));
    _exit(0);
  }
  for (int call = 0; call < kWarmUpCalls; ++call) send_word(ends[0], 0, STDOUT_FILENO);
  send_word(ends[0], word, STDOUT_FILENO);
  CHECK(status_of(child) == 0);
}

static void send_address(void) { send_to_child((uintptr_t)send_address); }
static void send_derived(void) { send_to_child(((uintptr_t)send_address >> 40 | 128) << 40); }
static void send_outside(void) { send_word(STDIN_FILENO, (uintptr_t)send_outside, STDOUT_FILENO); }

static uintptr_t through_gs(void) {
  uintptr_t word;
  __asm__ volatile("mov %%gs:0, %0" : "=r"(word));
  return word;
}

static __thread uintptr_t own_word;
static void check_gs(int number) { CHECK(through_gs() == own_word); }

static void* use_gs(void* argument) {
  own_word = (uintptr_t)argument;
  __asm__ volatile("wrgsbase %0" ::"r"(&own_word) : "memory");
  for (int call = 0; call < kCalls; ++call) {
    if (call % 100 == 0) usleep(1);
    if (call % 500 == 0) raise(SIGUSR1);
    getppid();
    __builtin_ia32_rdtsc();
    check_gs(0);
  }
  return NULL;
}

static void use_gs_in_child(void) {
  check_gs(0);
  use_gs((void*)4);
}

static void use_gs_everywhere(void) {
  give_up_unless((getauxval(AT_HWCAP2) & 2) != 0, "there is no wrgsbase");
  signal(SIGUSR1, check_gs);
  const pthread_t threads[] = {start_thread(use_gs, (void*)1), start_thread(use_gs, (void*)2)};
  use_gs((void*)3);
  for (size_t index = 0; index < COUNT(threads); ++index) result_of(threads[index]);
  CHECK(status_of(start_child(use_gs_in_child)) == 0);
  uintptr_t base = 0;
  CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == (uintptr_t)&own_word);
}

// Reads of one descriptor fail, and so does clock_gettime, which the vDSO mostly does not need.
static void filter_by_argument(void) {
  const int allowed = open("/dev/zero", O_RDONLY);
  const int denied = dup(allowed);
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clock_gettime, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_read, 0, 3),
      BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, denied, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EDOM),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {COUNT(code), code};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  char byte;
  struct timespec time;
  for (int call = 0; call < kCalls; ++call) {
    CHECK(read(allowed, &byte, 1) == 1 && clock_gettime(CLOCK_MONOTONIC_COARSE, &time) == 0);
  }
  CHECK_FAILS(read(denied, &byte, 1), EDOM);
  CHECK_FAILS(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time), EDOM);
}

static void ask_for_alignment(void) {
  enum { kChunk = 1 << 20 };
  for (uintptr_t round = 1; round < kWarmUpCalls; ++round) {
    const int protection = round % 2 == 0 ? PROT_NONE : PROT_READ;
    CHECK(mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    void* const hint = (void*)((round << 32) + kChunk);
    const void* chunk = mmap(hint, kChunk, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK((uintptr_t)chunk % kChunk == 0);
  }
}

static uint32_t hash_of(const void* pointer) {
  const uint32_t low = (uint32_t)(uintptr_t)pointer * 0x9e3779b9U;
  return ((low << 5 | low >> 27) ^ (uint32_t)((uintptr_t)pointer >> 32)) * 0x9e3779b9U;
}

static void print_hashes(void) { printf("%x %x\n", hash_of(print_hashes), hash_of(stdout)); }
static void print_address(void) { printf("%p\n", (void*)print_address); }

// Seeds as Firefox's heap checker does, in an object that exports this name.
__attribute__((noinline)) uintptr_t moz_arena_malloc(void) {
  uintptr_t seed;
  __asm__("lea moz_arena_malloc(%%rip), %%rax; mov %%rax, %0; shl $32, %0; xor %%rax, %0"
          : "=d"(seed)
          :
          : "rax");
  return seed;
}

static void print_seed(void) { printf("%lx\n", moz_arena_malloc()); }

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"send_address", send_address},
      {"send_derived", send_derived},
      {"send_outside", send_outside},
      {"gs", use_gs_everywhere},
      {"hashes", print_hashes},
      {"seed", print_seed},
      {"address", print_address},
      {"filter", filter_by_argument},
      {"aligned_hints", ask_for_alignment},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
