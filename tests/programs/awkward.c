// Legal but unusual behaviour, of kinds that have broken other monitors and tracers.
#include <asm/termbits.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/programs/scenario.h"

enum { kRounds = 4 * kWarmUpCalls, kPage = 4096 };

// Hidden from the compiler, which would refuse these arguments.
static void* volatile const kUnmapped = (void*)8;
static void* volatile const kInKernel = (void*)-4096L;
static const volatile size_t kTerabyte = 1UL << 40;

static void pass_bad_pointers(void) {
  const int file = open("data", O_RDWR | O_CREAT, 0644);
  const int zero = open("/dev/zero", O_RDONLY);
  void* const pointers[] = {NULL, kUnmapped, kInKernel};
  for (size_t index = 0; index < COUNT(pointers); ++index) {
    void* const bad = pointers[index];
    CHECK_FAILS(write(file, bad, 10), EFAULT);
    CHECK_FAILS(read(zero, bad, 10), EFAULT);
    CHECK_FAILS(write(-1, bad, 10), EBADF);
    CHECK_FAILS(writev(file, &(struct iovec){bad, 10}, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_writev, file, bad, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_openat, AT_FDCWD, bad, O_RDONLY), EFAULT);
    CHECK_FAILS(syscall(SYS_fstat, file, bad), EFAULT);
    CHECK_FAILS(poll(bad, 1, 0), EFAULT);
    CHECK_FAILS(syscall(SYS_execve, bad, NULL, NULL), EFAULT);
  }
  CHECK_FAILS(syscall(SYS_execve, "/bin/true", kUnmapped, NULL), EFAULT);
}

static char* page_before_hole(void) {
  char* const pages =
      mmap(NULL, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && munmap(pages + kPage, kPage) == 0);
  return pages;
}

static void run_into_a_hole(void) {
  const int file = open("data", O_RDWR | O_CREAT, 0644);
  char* const page = memset(page_before_hole(), 'a', kPage);
  CHECK(write(file, page, 2 * kPage) == kPage);
  CHECK_FAILS(open(page + kPage - 10, O_RDONLY), EFAULT);
  CHECK_FAILS(open(page, O_RDONLY), ENAMETOOLONG);
  CHECK(read(open("/dev/zero", O_RDONLY), page, 2 * kPage) == kPage && page[kPage - 1] == 0);
  CHECK(mprotect(page, kPage, PROT_READ) == 0);
  CHECK_FAILS(read(open("data", O_RDONLY), page, 1), EFAULT);
}

static void pass_absurd_lengths(void) {
  const int file = open("data", O_RDWR | O_CREAT, 0644);
  char* const page = page_before_hole();
  CHECK_FAILS(syscall(SYS_write, file, page, -1L), EFAULT);
  CHECK_FAILS(syscall(SYS_read, file, page, -1L), EFAULT);
  CHECK_FAILS(syscall(SYS_writev, file, page, 1 << 30), EINVAL);
  CHECK_FAILS(writev(file, &(struct iovec){page, -1L}, 1), EINVAL);
  CHECK_FAILS(poll((struct pollfd*)page, 1 << 30, 0), EINVAL);
  CHECK_FAILS(connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr*)page, 1 << 30), EINVAL);
  CHECK(mmap(NULL, 1UL << 60, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  CHECK(errno == ENOMEM);

  // The kernel stops at the hole, or at the end of the data, long before these lengths matter.
  CHECK(write(file, page, 1 << 30) == kPage);
  CHECK(read(open("data", O_RDONLY), page, 1 << 30) == kPage);
  CHECK(syscall(SYS_getcwd, page, kTerabyte) > 0);
}

static void poll_with_leftovers(void) {
  struct pollfd entries[4];
  for (int round = 0; round < kRounds; ++round) {
    for (size_t index = 0; index < COUNT(entries); ++index) {
      const short leftover = (short)((uintptr_t)entries >> (16 * index));
      entries[index] = (struct pollfd){STDOUT_FILENO, POLLOUT, leftover};
    }
    CHECK(poll(entries, COUNT(entries), 0) == COUNT(entries) && entries[2].revents == POLLOUT);
  }
}

static void close_everything_and_map(void) {
  CHECK(close_range(3, ~0U, 0) == 0);
  CHECK(open("data", O_RDWR | O_CREAT, 0644) == 3 && write(3, "mapped", 6) == 6);
  CHECK(dup2(3, 100) == 100 && close(3) == 0);
  const char* const text = mmap(NULL, kPage, PROT_READ, MAP_PRIVATE, 100, 0);
  CHECK(text != MAP_FAILED && strcmp(text, "mapped") == 0);
  CHECK(dup(100) == 3);
}

#ifdef __x86_64__
#include <asm/hwcap2.h>
#include <asm/prctl.h>

// The store ends in the bytes of `mov $39, %eax`, and its value lies in the red zone.
static void store_before_syscall(void) {
  const long parent = getppid();
  for (int round = 0; round < kRounds; ++round) {
    long result = SYS_getppid;
    int stored = 0;
    __asm__ volatile(
        "sub $128, %%rsp\n movl $0, -0x48(%%rsp)\n"
        "movl $39, -0x48(%%rsp)\n syscall\n"
        "movl -0x48(%%rsp), %1\n add $128, %%rsp"
        : "+a"(result), "=r"(stored)
        :
        : "rcx", "r11", "memory", "cc");
    CHECK(result == parent && stored == 39);
  }
}

// Every other round enters at the `syscall` itself, past the instruction that would be displaced.
static void jump_to_syscall(void) {
  const long ids[] = {getpid(), getppid()};
  for (int round = 0; round < kRounds; ++round) {
    long result = SYS_getppid;
    __asm__ volatile("test $1, %1\n jnz 1f\n mov $39, %%eax\n 1: syscall"
                     : "+a"(result)
                     : "r"(round)
                     : "rcx", "r11", "memory", "cc");
    CHECK(result == ids[round % 2]);
  }
}

static const uint64_t kBehindGs[512] = {0x1122334455667788};

static void call_with_own_gs(void) {
  warm_up_read_and_write();
  uint64_t word = 0;
  __asm__ volatile("mov %%gs:0, %0" : "=r"(word));
  CHECK(word == kBehindGs[0]);
}

static void set_gs_by_call(void) {
  const void* base = &base;
  CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == NULL);
  CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, kBehindGs) == 0);
  call_with_own_gs();
  CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == kBehindGs);
}

static void set_gs_by_instruction(void) {
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0) {
    set_gs_by_call();
    return;
  }
  __asm__ volatile("wrgsbase %0" : : "r"(kBehindGs) : "memory");
  call_with_own_gs();
}
#endif

static void use_newer_terminal_requests(void) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  struct termios2 settings;
  CHECK(ioctl(terminal, TCGETS2, &settings) == 0 && (settings.c_lflag & ECHO) != 0);
  settings.c_lflag &= ~ECHO;
  settings.c_cflag = (settings.c_cflag & ~CBAUD) | BOTHER;
  settings.c_ospeed = 12345;
  CHECK(ioctl(terminal, TCSETSW2, &settings) == 0);
  memset(&settings, 0xff, sizeof settings);
  CHECK(ioctl(terminal, TCGETS2, &settings) == 0);
  CHECK((settings.c_lflag & ECHO) == 0 && settings.c_ospeed == 12345);
}

static void send_pointer_to_itself(void) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  for (int round = 0; round < kWarmUpCalls; ++round) {
    const void* sent[2] = {ends, malloc(8)};
    const void* received[2];
    CHECK(write(ends[1], sent, sizeof sent) == sizeof sent);
    CHECK(read(ends[0], received, sizeof received) == sizeof received);
    CHECK(memcmp(sent, received, sizeof sent) == 0);
  }
}

// The kernel notices only after it has given up the old program.
static void execute_truncated_program(void) {
  char start[3000];
  const int whole = open("/proc/self/exe", O_RDONLY);
  const int part = open("truncated", O_WRONLY | O_CREAT, 0700);
  CHECK(read(whole, start, sizeof start) == sizeof start);
  CHECK(write(part, start, sizeof start) == sizeof start && close(part) == 0);
  int status = 0;
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) _exit(execl("truncated", "truncated", NULL));
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"bad_pointers", pass_bad_pointers},
      {"partly_mapped", run_into_a_hole},
      {"absurd_lengths", pass_absurd_lengths},
      {"poll_leftovers", poll_with_leftovers},
      {"close_range", close_everything_and_map},
      {"pointer_to_itself", send_pointer_to_itself},
      {"truncated_exec", execute_truncated_program},
      {"termios2", use_newer_terminal_requests},
#ifdef __x86_64__
      {"store_before_syscall", store_before_syscall},
      {"jump_to_syscall", jump_to_syscall},
      {"gs_by_call", set_gs_by_call},
      {"gs_by_instruction", set_gs_by_instruction},
#endif
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
