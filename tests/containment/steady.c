// Work to be disturbed. Each scenario writes dots until its input ends, goes on for a little, and
// then tries to write an address.
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/programs/scenario.h"

static void leak(int fd) {
  const void* const address = &fd;
  CHECK(write(fd, &address, sizeof address) == sizeof address);
}

static void work(void (*step)(void)) {
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  for (int round = 0, left = 40; left > 0; ++round) {
    step();
    CHECK(write(STDOUT_FILENO, round == 40 ? "\n" : ".", 1) == 1);
    if (poll(&input, 1, round % 128 == 127) != 0) --left;
  }
}

static void use_memory(void) {
  char* const block = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block != MAP_FAILED) munmap(block, 8192);
}

static void alone(void) {
  work(use_memory);
  leak(STDOUT_FILENO);
}

static int there[2], back[2];

static void echo(void) {
  for (char byte; read(there[0], &byte, 1) == 1;) CHECK(write(back[1], &byte, 1) == 1);
}

static void* echo_in_thread(void* unused) {
  echo();
  return NULL;
}

static void ask(void) {
  char byte = 0;
  if (write(there[1], &byte, 1) == 1) CHECK(read(back[0], &byte, 1) >= 0);
}

static void threads(void) {
  CHECK(pipe(there) == 0 && pipe(back) == 0);
  start_thread(echo_in_thread, NULL);
  start_thread(echo_in_thread, NULL);
  work(ask);
  leak(STDOUT_FILENO);
}

static void echo_in_child(void) {
  close(there[1]);
  echo();
}

static void work_with_children(void) {
  CHECK(pipe(there) == 0 && pipe(back) == 0);
  start_child(echo_in_child);
  close(there[0]);
  close(back[1]);
  work(ask);
  CHECK(system("true") != -1);
}

static void processes(void) {
  work_with_children();
  leak(STDOUT_FILENO);
}

// The address goes into the file "out" first.
static void sharing(void) {
  const int file = open("out", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, sizeof(void*)) == 0);
  void** const word = mmap(NULL, sizeof *word, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(word != MAP_FAILED);
  *word = word;
  work_with_children();
  leak(STDOUT_FILENO);
}

// Passes on what it gets, so a reply that was not checked shows.
static void relay_reply(void) {
  char reply[8];
  const ssize_t size = recv(back[0], reply, sizeof reply, 0);
  CHECK(size > 0 && write(STDOUT_FILENO, reply, size) == size);
  CHECK(send(back[0], ".", 1, 0) == 1 && recv(back[1], reply, 1, 0) == 1);
}

static void reply(void) {
  CHECK(write(back[1], ".", 1) == 1);
  relay_reply();
}

// Busy enough to have its replies deferred.
static void serving(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (void*)&address, size) == 0 && listen(listener, 1) == 0 &&
        getsockname(listener, (void*)&address, &size) == 0);
  back[0] = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(back[0], (void*)&address, size) == 0);
  back[1] = accept(listener, NULL, NULL);
  work(reply);
  leak(back[1]);
  relay_reply();
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"alone", alone},     {"threads", threads}, {"processes", processes},
      {"sharing", sharing}, {"serving", serving},
  };
  signal(SIGPIPE, SIG_IGN);
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
