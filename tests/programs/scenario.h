// What the test programs share. Each holds several scenarios, and its first argument picks one.
// A scenario checks itself, so it exits with 0 only if all went as it does natively.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) check_at((condition) != 0, #condition, __LINE__)
#define CHECK_FAILS(call, error) CHECK((call) == -1 && errno == (error))

// IP-MON takes over a call site only after it has trapped a few times.
#ifdef __x86_64__
enum { kWarmUpCalls = 50 };
#else
enum { kWarmUpCalls = 2 };
#endif

// The exit status of a scenario that needs something which this machine does not allow.
enum { kUnsupported = 77 };

struct scenario {
  const char* name;
  void (*run)(void);
};

static inline void check_at(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s does not hold (errno %d)\n", line, condition, errno);
  _exit(1);
}

static inline void give_up_unless(int allowed, const char* what) {
  if (allowed) return;
  fprintf(stderr, "%s: %s\n", what, strerror(errno));
  _exit(kUnsupported);
}

// The monitor compares what is written, so this fails the run unless all variants hold these bytes.
static inline void require_equal_in_variants(const void* bytes, size_t size) {
  const int sink = open("/dev/null", O_WRONLY);
  CHECK(write(sink, bytes, size) == (ssize_t)size);
  close(sink);
}

static inline void warm_up_read_and_write(void) {
  const int zero = open("/dev/zero", O_RDWR);
  for (int call = 0; call < kWarmUpCalls; ++call) {
    char byte;
    CHECK(read(zero, &byte, 1) == 1);
    CHECK(write(zero, &byte, 1) == 1);
  }
  close(zero);
}

static inline pid_t start_child(void (*body)(void)) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child > 0) return child;
  body();
  _exit(0);
}

static inline pthread_t start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static inline void* result_of(pthread_t thread) {
  void* result = NULL;
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

static inline int status_of(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) != child) CHECK(errno == EINTR);
  return status;
}

// A second argument "warm" first makes read and write hot.
static inline int run_scenario(const struct scenario* scenarios, size_t count, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (size_t index = 0; index < count && argv[1]; ++index) {
    if (strcmp(argv[1], scenarios[index].name) != 0) continue;
    if (argv[2] && strcmp(argv[2], "warm") == 0) warm_up_read_and_write();
    scenarios[index].run();
    return 0;
  }
  fprintf(stderr, "usage: %s SCENARIO [warm]\n", argv[0]);
  return 2;
}
