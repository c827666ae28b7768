// A small busy server, with its client in a child. Once it is warm, mvee defers its short replies.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "tests/programs/scenario.h"

enum { kConnections = 8, kRounds = 1500, kChunk = 1000 };

static int served[kConnections];
static int asking[kConnections];
static pid_t client;

static void read_all(int fd, void* bytes, size_t size) {
  CHECK(recv(fd, bytes, size, MSG_WAITALL) == (ssize_t)size);
}

static void await_request(int fd) {
  char request;
  CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) == 1 && read(fd, &request, 1) == 1);
}

static void ask(int fd) { CHECK(write(fd, "?", 1) == 1); }

static void ask_many_times(void) {
  for (int round = 0; round < kRounds; ++round) {
    for (int index = 0; index < kConnections; ++index) ask(asking[index]);
    for (int index = 0, answer = 0; index < kConnections; ++index) {
      read_all(asking[index], &answer, sizeof(answer));
      CHECK(answer == round);
    }
  }
}

static void answer_many_times(void) {
  for (int round = 0; round < kRounds; ++round) {
    for (int index = kConnections; index-- > 0;) {
      char request;
      if (read(served[index], &request, 1) != 1) await_request(served[index]);
      CHECK(write(served[index], &round, sizeof(round)) == sizeof(round));
    }
  }
}

// Returns in the server, when it is warm. The client goes on with `then`.
static void start(void (*then)(void)) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, &address, &size) == 0);
  for (int index = 0; index < kConnections; ++index) {
    asking[index] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(asking[index], &address, size) == 0);
    served[index] = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    CHECK(setsockopt(served[index], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
  }
  client = fork();
  for (int index = 0; index < kConnections; ++index) close(client ? asking[index] : served[index]);
  if (client != 0) return answer_many_times();
  ask_many_times();
  then();
  _exit(0);
}

// The last connection's buffer fills up while the others keep the server busy.
static void read_late(void) {
  ask_many_times();
  long total = 0;
  read_all(asking[0], &total, sizeof(total));
  for (long offset = 0; offset < total;) {
    unsigned char bytes[4096];
    const ssize_t size = read(asking[kConnections - 1], bytes, sizeof(bytes));
    CHECK(size > 0);
    for (ssize_t index = 0; index < size; ++index) CHECK(bytes[index] == offset++ % 251);
  }
}

static void see_short_writes(void) {
  start(read_late);
  answer_many_times();
  long total = 0;
  for (ssize_t size = kChunk; size == kChunk;) {
    unsigned char bytes[kChunk];
    for (int index = 0; index < kChunk; ++index) bytes[index] = (total + index) % 251;
    size = write(served[kConnections - 1], bytes, kChunk);
    CHECK(size > 0 || errno == EAGAIN);
    total += size > 0 ? size : 0;
    CHECK(total < 1L << 30);
  }
  CHECK(write(served[0], &total, sizeof(total)) == sizeof(total));
  CHECK(status_of(client) == 0);
}

static void reset_one(void) {
  const struct linger at_once = {1, 0};
  CHECK(setsockopt(asking[0], SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)) == 0);
  close(asking[0]);
  ask(asking[1]);
  await_request(asking[1]);
}

static void see_errors(void) {
  signal(SIGPIPE, SIG_IGN);
  start(reset_one);
  await_request(served[1]);
  CHECK(poll(&(struct pollfd){served[0], 0, 0}, 1, -1) == 1);
  CHECK_FAILS(write(served[0], "a", 1), ECONNRESET);
  CHECK_FAILS(write(served[0], "a", 1), EPIPE);
  CHECK(shutdown(served[2], SHUT_WR) == 0);
  CHECK_FAILS(write(served[2], "a", 1), EPIPE);
  CHECK_FAILS(write(served[3], mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1),
              EFAULT);
  ask(served[1]);
  CHECK(status_of(client) == 0);
}

static void expect_parts_and_end(void) {
  ask(asking[0]);
  char text[16] = {0};
  CHECK(recv(asking[0], text, sizeof(text), MSG_WAITALL) == 9 && strcmp(text, "head:body") == 0);
}

// The file is gone, and the connection closed, before the reply has to leave.
static void keep_order(void) {
  const int file = memfd_create("page", 0);
  CHECK(write(file, "-body-", 6) == 6);
  start(expect_parts_and_end);
  await_request(served[0]);
  off_t offset = 1;
  CHECK(write(served[0], "head:", 5) == 5);
  CHECK(sendfile(served[0], file, &offset, 4) == 4 && offset == 5);
  close(file);
  close(served[0]);
  CHECK(status_of(client) == 0);
}

static void stop_server_after_reply(void) {
  ask(asking[0]);
  await_request(asking[0]);
  kill(getppid(), SIGUSR1);
}

static volatile sig_atomic_t is_told;
static void note_signal(int number) { is_told = 1; }

// The reply must leave although the server makes no further call.
static void compute_after_reply(void) {
  signal(SIGUSR1, note_signal);
  start(stop_server_after_reply);
  await_request(served[0]);
  ask(served[0]);
  while (!is_told) {
  }
  CHECK(status_of(client) == 0);
}

static void print_what_comes(void) {
  ask(asking[0]);
  char bytes[16];
  printf("received %zd\n", read(asking[0], bytes, sizeof(bytes)));
}

static void leak(void) {
  start(print_what_comes);
  await_request(served[0]);
  const void* pointer = &pointer;
  CHECK(write(served[0], (const void*)&pointer, sizeof(pointer)) == sizeof(pointer));
  CHECK(status_of(client) == 0);
}

// Each worker answers what comes on its pipe. The first is asked for a pointer.
static void run_workers(void) {
  enum { kWorkers = 2 };
  int requests[kWorkers][2];
  pid_t workers[kWorkers];
  for (int index = 0; index < kWorkers; ++index) {
    CHECK(pipe(requests[index]) == 0);
    workers[index] = fork();
    if (workers[index] != 0) continue;
    await_request(requests[index][0]);
    printf("worker %d: %p\n", index, index == 0 ? (void*)&index : NULL);
    _exit(0);
  }
  printf("%d\n", workers[0]);
  for (int index = 0; index < kWorkers; ++index) {
    ask(requests[index][1]);
    printf("status %d\n", status_of(workers[index]));
  }
}

static void run_sharing_workers(void) {
  CHECK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  run_workers();
}

// As a web server does for each request.
static void map_files(void) {
  const int writers[] = {open("a", O_WRONLY | O_CREAT, 0600), open("b", O_WRONLY | O_CREAT, 0600)};
  for (int round = 0; round < kRounds; ++round) {
    CHECK(pwrite(writers[round % 2], &round, sizeof(round), 0) == sizeof(round));
    const int file = open(round % 2 ? "b" : "a", O_RDONLY);
    int* page = mmap(NULL, sizeof(round), PROT_READ, MAP_SHARED, file, 0);
    CHECK(page != MAP_FAILED && close(file) == 0 && *page == round);
    CHECK_FAILS(mprotect(page, 1, PROT_READ | PROT_WRITE), EACCES);
    CHECK(munmap(page, sizeof(round)) == 0);
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"short_writes", see_short_writes},
      {"errors", see_errors},
      {"order", keep_order},
      {"computation", compute_after_reply},
      {"leak", leak},
      {"workers", run_workers},
      {"sharing_workers", run_sharing_workers},
      {"mapped_files", map_files},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
