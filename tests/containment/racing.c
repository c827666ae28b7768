// One thread sends zeros, and while its call waits for room, another stores an address over the
// last of them. Each scenario prints which of the two arrives.
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/programs/scenario.h"

enum { kPage = 4096, kSmall = 192 << 10, kLarge = 6 << 20 };

static int ends[2];
static char* buffer;
static size_t size;
static void (*send_all)(void);

static void* run_sender(void* unused) {
  warm_up_read_and_write();
  send_all();
  return NULL;
}

static void start_sending_thread(void) { start_thread(run_sender, NULL); }

static int send_and_exit(void* unused) {
  send_all();
  return 0;
}

static void start_sending_process(void) {
  static char stack[1 << 16];
  CHECK(clone(send_and_exit, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL) > 0);
}

static int has_data(void) {
  int waiting = 0;
  CHECK(usleep(100) == 0 && ioctl(ends[1], FIONREAD, &waiting) == 0);
  return waiting != 0;
}

static void race(size_t length, void (*send)(void), void (*start)(void)) {
  size = length;
  send_all = send;
  buffer = mmap(NULL, size + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(buffer + size, kPage, PROT_NONE) == 0);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){kPage}, sizeof(int)) == 0);
  start();
  while (!has_data()) {
  }
  // Rewriting this site must not cut the sender's call short.
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(getppid() > 0);

  const void* const address = &size;
  memcpy(buffer + size / 4 * 3, &address, sizeof address);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){kSmall}, sizeof(int)) == 0);
  char* const received = malloc(size);
  const size_t wanted = size / 4 * 3 + sizeof address;
  CHECK(recv(ends[1], received, wanted, MSG_WAITALL) == (ssize_t)wanted);
  const void* word = NULL;
  memcpy(&word, received + size / 4 * 3, sizeof word);
  puts(word ? "address" : "zeros");
  CHECK(close(ends[1]) == 0);
}

static void by_write(void) { CHECK(write(ends[0], buffer, size) > 0); }

static void by_writev(void) {
  const struct iovec parts[] = {{buffer, size / 2}, {buffer + size / 2, size / 2}};
  CHECK(writev(ends[0], parts, 2) > 0);
}

static void by_sendmsg(void) {
  struct iovec part = {buffer, size};
  CHECK(sendmsg(ends[0], &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0) > 0);
}

static void by_sendmmsg(void) {
  struct iovec parts[] = {{buffer, size / 2}, {buffer + size / 2, size / 2}};
  struct mmsghdr messages[] = {{{.msg_iov = &parts[0], .msg_iovlen = 1}},
                               {{.msg_iov = &parts[1], .msg_iovlen = 1}}};
  CHECK(sendmmsg(ends[0], messages, 2, 0) > 0 && messages[0].msg_len == size / 2);
}

static void past_the_end(void) { CHECK(write(ends[0], buffer, size + kPage) > 0); }

// IP-MON remembers the descriptor as one that does not wait.
static void after_mode_change(void) {
  CHECK(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(write(ends[0], buffer, 0) == 0);
  CHECK(fcntl(dup(ends[0]), F_SETFL, 0) == 0);
  by_write();
}

static void small_write(void) { race(kSmall, by_write, start_sending_thread); }
static void large_write(void) { race(kLarge, by_write, start_sending_thread); }
static void large_vector(void) { race(kLarge, by_writev, start_sending_thread); }
static void large_message(void) { race(kLarge, by_sendmsg, start_sending_thread); }
static void messages(void) { race(kSmall, by_sendmmsg, start_sending_thread); }
static void partly_mapped(void) { race(kSmall, past_the_end, start_sending_thread); }
static void changed_mode(void) { race(kSmall, after_mode_change, start_sending_thread); }
static void shared_space(void) { race(kSmall, by_write, start_sending_process); }

static volatile char flickering;
static volatile int flickers;

// Only where the test says so, which under mvee is the leader.
static void* flicker(void* unused) {
  while (flickers) flickering ^= 'x';
  pause();
  return NULL;
}

// For threads that run in parallel, where even a call that does not wait can be overtaken.
static void write_while_flickering(void) {
  extern const char __executable_start[];
  printf("%d\n", getpid());
  uintptr_t address = 0;
  CHECK(scanf("%lx", &address) == 1);
  flickers = address == (uintptr_t)__executable_start;
  const int file = open("out", O_WRONLY | O_CREAT, 0600);
  start_thread(flicker, NULL);
  warm_up_read_and_write();
  for (int round = 0; round < 20000; ++round) CHECK(write(file, (char*)&flickering, 1) == 1);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"small_write", small_write},
      {"large_write", large_write},
      {"large_vector", large_vector},
      {"large_message", large_message},
      {"messages", messages},
      {"partly_mapped", partly_mapped},
      {"changed_mode", changed_mode},
      {"shared_space", shared_space},
      {"flickering", write_while_flickering},
  };
  signal(SIGPIPE, SIG_IGN);
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
