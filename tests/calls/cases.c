#include "tests/calls/cases.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { kMaxCases = 64, kSink = 200, kSkipped = 77, kSecondsForACase = 30 };

static struct {
  const char* name;
  void (*run)(void);
  int rounds;
} cases[kMaxCases];
static int case_count;
static const char* current_case;
static int current_round;
static bool tracing;

void add_case(const char* name, void (*run)(void), int rounds) {
  if (case_count == kMaxCases) abort();
  cases[case_count].name = name;
  cases[case_count].run = run;
  cases[case_count++].rounds = rounds;
}

// Mirrored variants differ only in the top bits of an address, so spread those over every byte.
long dirt(void) {
  const uintptr_t slice = (uintptr_t)&case_count >> 40;
  return (long)((0x80 | slice) * 0x0101010101010101);
}

long widen(long value, bool is_int) {
  return is_int ? (long)((unsigned long)dirt() << 32 | (uint32_t)value) : value;
}

void dirty(void* start, size_t size) { memset(start, (unsigned char)dirt(), size); }

bool is_dirty(const void* start, size_t size) {
  for (const unsigned char* byte = start; size > 0; ++byte, --size) {
    if (*byte != (unsigned char)dirt()) return false;
  }
  return true;
}

void same(const void* start, size_t size) { CHECK(write(kSink, start, size) == (ssize_t)size); }

static void trace(long number, long a, long b, long c, long d, long e, long f) {
  if (!tracing || current_round != 0) return;
  dprintf(1, "call %ld %lu %lu %lu %lu %lu %lu\n", number, a, b, c, d, e, f);
}

void note_call(long number) { trace(number, 0, 0, 0, 0, 0, 0); }

long traced_call(long number, long a, long b, long c, long d, long e, long f) {
#ifdef LACKS_OLDER_CALLS
  if (number > kFirstOlderCall) return older_call(number, a, b, c, d, e);
#endif
  trace(number, a, b, c, d, e, f);
  const long result = syscall(number, a, b, c, d, e, f);
  return result == -1 ? -errno : result;
}

void skip(const char* reason) {
  dprintf(1, "skipped %s: %s\n", current_case, reason);
  _exit(kSkipped);
}

static long settle(int line, const char* name, bool good, long result) {
  if (good) return result;
  dprintf(1, "%s, line %d, round %d: %s gave %ld\n", current_case, line, current_round, name,
          result);
  if (result == -ENOSYS) skip("the kernel lacks a call");
  _exit(1);
}

long expect_success(int line, const char* name, long result) {
  return settle(line, name, result >= 0, result);
}

long expect_result(int line, const char* name, long expected, long result) {
  return settle(line, name, result == expected, result);
}

long print_outcome(int line, const char* name, long result) {
  if (current_round == 0 || current_round == kRounds - 1) {
    dprintf(1, "  line %d, %s: %s\n", line, name,
            result < 0 ? strerrorname_np((int)-result) : "ok");
  }
  return result;
}

void check(int line, const char* condition, bool holds) { settle(line, condition, holds, 0); }

int new_file(const char* name, const char* text) {
  const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(pwrite(file, text, strlen(text), 0) == (ssize_t)strlen(text));
  return file;
}

char* new_pages(size_t count) {
  char* pages =
      mmap(NULL, count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  return pages;
}

static bool write_line(const char* path, const char* format, unsigned id) {
  const int file = open(path, O_WRONLY);
  return dprintf(file, format, id) > 0 && close(file) == 0;
}

void enter_namespaces(void) {
  static bool entered;
  if (entered) return;
  entered = true;
  const unsigned user = geteuid();
  const unsigned group = getegid();
  if (CALL(unshare,
           (long)(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC)) != 0 ||
      !write_line("/proc/self/setgroups", "deny", 0) ||
      !write_line("/proc/self/uid_map", "0 %u 1", user) ||
      !write_line("/proc/self/gid_map", "0 %u 1", group)) {
    skip("user namespaces are not allowed");
  }
}

void reap(long child) {
  int status = -1;
  CHECK(waitpid((pid_t)child, &status, __WALL) == child && status == 0);
}

static int remove_entry(const char* path, const struct stat* status, int type, struct FTW* walk) {
  return remove(path);
}

static _Noreturn void run_rounds(int index) {
  alarm(kSecondsForACase);
  CHECK(chdir(current_case) == 0);
  for (current_round = 0; current_round < cases[index].rounds; ++current_round) {
    const char directory[] = {(char)('a' + current_round), 0};
    CHECK(current_round == 0 || chdir("..") == 0);
    CHECK(mkdir(directory, 0700) == 0 && chdir(directory) == 0);
    cases[index].run();
    CHECK(close_range(3, kSink - 1, 0) == 0);
  }
  _exit(0);
}

static bool run_case(int index) {
  current_case = cases[index].name;
  CHECK(mkdir(current_case, 0700) == 0);
  const pid_t child = fork();
  if (child == 0) run_rounds(index);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(nftw(current_case, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
  if (status == kSkipped << 8) return true;
  dprintf(1, status == 0 ? "passed %s\n" : "FAILED %s, status %#x\n", current_case, status);
  return status == 0;
}

int main(int count, char** words) {
  tracing = count > 1 && strcmp(words[1], "--trace") == 0;
  const int first_name = tracing ? 2 : 1;
  const int null = open("/dev/null", O_WRONLY);
  CHECK(dup2(null, kSink) == kSink && close(null) == 0);
  int ran = 0;
  bool passed = true;
  for (int index = 0; index < case_count; ++index) {
    bool chosen = count == first_name;
    for (int i = first_name; i < count; ++i) chosen |= strcmp(words[i], cases[index].name) == 0;
    if (!chosen) continue;
    passed &= run_case(index);
    ++ran;
  }
  return passed && ran > 0 ? 0 : 1;
}
