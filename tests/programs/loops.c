// Repeats one kind of call, so that a test can count which monitor checked it.
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

#include "tests/programs/scenario.h"

enum { kRounds = 400 };

static void query_parent(void) {
  const pid_t parent = getppid();
  for (int round = 0; round < kRounds; ++round) CHECK(getppid() == parent);
}

static void read_clock(void) {
  for (int round = 0; round < kRounds; ++round) {
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
  }
}

static void read_back(int sink, int source) {
  char bytes[kRounds];
  for (int index = 0; index < kRounds; ++index) bytes[index] = (char)index;
  CHECK(write(sink, bytes, kRounds) == kRounds);
  for (int round = 0; round < kRounds; ++round) {
    char byte;
    CHECK(read(source, &byte, 1) == 1 && byte == bytes[round]);
  }
}

// Reads now and then, since that many separate messages could fill a socket.
static void write_and_count(int sink, int source) {
  enum { kBatch = 100 };
  for (int round = 1; round <= kRounds; ++round) {
    CHECK(write(sink, "x", 1) == 1);
    char bytes[kRounds];
    if (round % kBatch == 0) CHECK(read(source, bytes, sizeof bytes) == kBatch);
  }
}

static void through_file(void (*use)(int, int)) {
  const int sink = open("data", O_WRONLY | O_CREAT, 0644);
  use(sink, open("data", O_RDONLY));
}

static void through_socket(void (*use)(int, int)) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  use(ends[0], ends[1]);
}

static void read_file(void) { through_file(read_back); }
static void write_file(void) { through_file(write_and_count); }
static void read_socket(void) { through_socket(read_back); }
static void write_socket(void) { through_socket(write_and_count); }

static void open_and_close(void) {
  for (int round = 0; round < kRounds; ++round) CHECK(close(open("/etc/passwd", O_RDONLY)) == 0);
}

static void map_private_memory(void) {
  for (int round = 0; round < kRounds; ++round) {
    char* const page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED && page[0]++ == 0);
    CHECK(munmap(page, 4096) == 0);
  }
}

// Sizes from one byte to far more than a replication buffer holds, so that it wraps and overflows.
static void copy_all_sizes(void) {
  enum { kLargest = 16 << 20 };
  char* const bytes = malloc(kLargest);
  const int source = open("/dev/urandom", O_RDONLY);
  for (size_t size = 1; size <= kLargest; size += size / 2 + 1) {
    CHECK(read(source, bytes, size) == (ssize_t)size);
    require_equal_in_variants(bytes, size);
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"getppid", query_parent},      {"clock", read_clock},
      {"read_file", read_file},       {"write_file", write_file},
      {"read_socket", read_socket},   {"write_socket", write_socket},
      {"open_close", open_and_close}, {"private_memory", map_private_memory},
      {"all_sizes", copy_all_sizes},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
