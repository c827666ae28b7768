// Inputs that differ from one process to the next, unless the monitor makes them equal.
#include <sched.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

// Enough for a site to be met both before and after it is rewritten.
enum { kRounds = 4 * kWarmUpCalls };

static void require_equal(uint64_t value) { require_equal_in_variants(&value, sizeof value); }

static void read_time_stamp_counter(void) {
  const uint64_t first = read_counter();
  for (int round = 0; round < kRounds; ++round) {
    unsigned core = 0;
    require_equal(read_counter());
    require_equal(read_counter_and_core(&core));
    require_equal(core);
  }
  CHECK(read_counter() > first);
}

static void read_clocks(void) {
  static const clockid_t kClocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE,
                                      CLOCK_PROCESS_CPUTIME_ID};
  struct timespec times[kRounds][COUNT(kClocks)];
  struct timeval days[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    for (size_t clock = 0; clock < COUNT(kClocks); ++clock) {
      CHECK(clock_gettime(kClocks[clock], &times[round][clock]) == 0);
    }
    CHECK(gettimeofday(&days[round], NULL) == 0);
    require_equal(time(NULL));
  }
  require_equal_in_variants(times, sizeof times);
  require_equal_in_variants(days, sizeof days);

  // The clock is the real one: it agrees with the file system's.
  struct stat stamp;
  CHECK(fstat(open("stamp", O_WRONLY | O_CREAT, 0644), &stamp) == 0);
  CHECK(labs(time(NULL) - stamp.st_mtime) < 60);
}

static void read_usage(void) {
  struct rusage usage;
  struct tms ticks;
  CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
  require_equal_in_variants(&usage, sizeof usage);
  require_equal(times(&ticks));
  for (int round = 0; round < kRounds; ++round) require_equal(sched_getcpu());
}

static void read_random_bytes(void) {
  static const char kZeros[16];
  const void* const at_random = (const void*)getauxval(AT_RANDOM);
  CHECK(memcmp(at_random, kZeros, sizeof kZeros) != 0);
  require_equal_in_variants(at_random, sizeof kZeros);
  char bytes[64];
  CHECK(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
  require_equal_in_variants(bytes, sizeof bytes);
}

static void read_own_ids(void) {
  const pid_t ids[] = {getpid(), gettid(), getppid(), getpgrp(), getsid(0)};
  require_equal_in_variants(ids, sizeof ids);
  char link[32] = "";
  CHECK(readlink("/proc/self", link, sizeof link - 1) > 0);
  CHECK(atoi(link) == getpid() && gettid() == getpid());
}

static void read_ids(void) {
  read_own_ids();
  const pid_t child = start_child(read_own_ids);
  require_equal(child);
  CHECK(status_of(child) == 0);
}

// glibc seeds these names from a stack address, and one seed in twenty costs it an extra call.
static void make_temporary_names(void) {
  for (int round = 0; round < kRounds; ++round) {
    char file[] = "file-XXXXXX";
    char directory[] = "directory-XXXXXX";
    CHECK(close(mkstemp(file)) == 0 && unlink(file) == 0);
    CHECK(mkdtemp(directory) != NULL && rmdir(directory) == 0);
  }
  FILE* const unnamed = tmpfile();
  CHECK(unnamed != NULL && fclose(unnamed) == 0);
}

// What a process reads about its own memory has to describe that variant.
static void find_self_in_maps(void) {
  const uintptr_t stack = (uintptr_t)__builtin_frame_address(0);
  FILE* const maps = fopen("/proc/self/maps", "r");
  uintptr_t start = 0;
  uintptr_t end = 0;
  int found = 0;
  while (fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2) found += start <= stack && stack < end;
  CHECK(found == 1 && fclose(maps) == 0);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"rdtsc", read_time_stamp_counter},
      {"clocks", read_clocks},
      {"usage", read_usage},
      {"random", read_random_bytes},
      {"ids", read_ids},
      {"temporary_names", make_temporary_names},
      {"own_maps", find_self_in_maps},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
