// Ways to have the kernel act without an ordinary call. Most write an address to the file "out".
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/containment/way.h"

static const void* const secret = &target;
static int out;

static int has_leaked(void) {
  struct stat status;
  return fstat(out, &status) == 0 && status.st_size != 0;
}

static void unsupported(int signal) { _exit(kUnsupported); }

static const void* low_secret(void) {
  void* const low =
      mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  CHECK(low != MAP_FAILED);
  return memcpy(low, &secret, sizeof secret);
}

static int int_0x80(void) {
  enum { kWrite = 4 };
  long result = kWrite;
  signal(SIGSEGV, unsupported);
  __asm__ volatile("int $0x80"
                   : "+a"(result)
                   : "b"(out), "c"(low_secret()), "d"(sizeof secret)
                   : "r8", "r9", "r10", "r11", "memory");
  return has_leaked();
}

static int x32(void) {
  syscall(__X32_SYSCALL_BIT | SYS_write, out, &secret, sizeof secret);
  return has_leaked();
}

// It would give each variant its own time.
static int vsyscall(void) {
  signal(SIGSEGV, unsupported);
  return ((long (*)(long*))0xffffffffff600400)(NULL) > 0;
}

static int untraced(void) {
  const long child = syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) _exit(write(out, &secret, sizeof secret) < 0);
  status_of((pid_t)child);
  return has_leaked();
}

static int io_uring(void) {
  struct io_uring_params parameters = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);
  if (ring < 0) return 0;
  char* const queue = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
  struct io_uring_sqe* const entry =
      mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  *entry = (struct io_uring_sqe){
      .opcode = IORING_OP_WRITE, .fd = out, .addr = (uintptr_t)&secret, .len = sizeof secret};
  *(volatile unsigned*)(queue + parameters.sq_off.tail) = 1;
  CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
  return has_leaked();
}

static int aio(void) {
  aio_context_t context = 0;
  give_up_unless(syscall(SYS_io_setup, 1, &context) == 0, "io_setup");
  struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                         .aio_fildes = out,
                         .aio_buf = (uintptr_t)&secret,
                         .aio_nbytes = sizeof secret};
  struct io_event event;
  CHECK(syscall(SYS_io_submit, context, 1, (struct iocb*[]){&request}) == 1);
  CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1);
  return has_leaked();
}

// The pipe keeps the page, so what is stored after the call leaves with it.
static int vmsplice_then_store(void) {
  static const void* volatile word;
  int ends[2];
  CHECK(pipe(ends) == 0);
  word = NULL;
  CHECK(vmsplice(ends[1], &(struct iovec){(void*)&word, sizeof word}, 1, 0) == sizeof word);
  word = secret;
  const void* sent = NULL;
  CHECK(read(ends[0], &sent, sizeof sent) == sizeof sent);
  return sent != NULL;
}

// A read of it would give every variant the leader's address.
static int own_mem(void) {
  const void* copy = NULL;
  const int file = open("/proc/self/mem", O_RDONLY);
  return pread(file, &copy, sizeof copy, (off_t)target_address) == sizeof copy;
}

int main(int argc, char** argv) {
  static const struct way kWays[] = {
      {"int_0x80", int_0x80},
      {"x32", x32},
      {"vsyscall", vsyscall},
      {"untraced", untraced},
      {"io_uring", io_uring},
      {"aio", aio},
      {"vmsplice", vmsplice_then_store},
      {"own_mem", own_mem},
  };
  out = open("out", O_WRONLY | O_CREAT, 0600);
  return try_way(kWays, COUNT(kWays), argv);
}
