// Correct uses of the heap and of mappings, which must work under the scattered layout.
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "syncagents/include/mvee/implicit_input.h"
#include "tests/programs/filter.h"
#include "tests/programs/scenario.h"

static int is_all(const unsigned char* bytes, size_t size, unsigned char value) {
  return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void meet_corner_cases(void) {
  volatile size_t huge = SIZE_MAX - 100;
  void* block = malloc(0);
  CHECK(block != NULL && block != malloc(0));
  CHECK(realloc(block, 0) == NULL);
  free(NULL);
  CHECK(malloc_usable_size(NULL) == 0);
  CHECK((errno = 0, malloc(huge) == NULL && errno == ENOMEM));
  CHECK((errno = 0, malloc(huge >> 18) == NULL && errno == ENOMEM));
  CHECK((errno = 0, calloc(huge / 2, 4) == NULL && errno == ENOMEM));
  CHECK((errno = 0, reallocarray(NULL, huge, 2) == NULL && errno == ENOMEM));
  CHECK((errno = 0, pvalloc(huge) == NULL && errno == ENOMEM));
  CHECK((errno = 0, memalign(huge, 1) == NULL && errno == EINVAL));
  CHECK(posix_memalign(&block, 24, 1) == EINVAL && posix_memalign(&block, 4, 1) == EINVAL);
  CHECK(posix_memalign(&block, 64, huge) == ENOMEM);
  for (size_t size = 10; size < 10000000; size *= 30) {
    block = memset(malloc(size), 7, size);
    CHECK(realloc(block, huge) == NULL && is_all(block, size, 7));
    errno = EDOM;
    free(block);
    CHECK(errno == EDOM);
  }
  CHECK((uintptr_t)valloc(1) % 4096 == 0 && malloc_usable_size(pvalloc(1)) >= 4096);
  CHECK((uintptr_t)memalign(100, 1) % 128 == 0);
  malloc_trim(0);
}

// Seeded, random calls. Each block holds one byte throughout, so any overlap shows.
static void* churn(void* argument) {
  enum { kBlocks = 300, kSteps = 12000 };
  struct {
    unsigned char* bytes;
    size_t size;
  } blocks[kBlocks] = {0};
  unsigned seed = (uintptr_t)argument;
  for (int step = 0; step < kSteps; ++step) {
    const int index = rand_r(&seed) % kBlocks;
    const unsigned char mark = 1 + index % 200;
    const size_t size = 1 + rand_r(&seed) % (2 << rand_r(&seed) % (step % 8 ? 11 : 20));
    const size_t alignment = 16 << rand_r(&seed) % (step % 16 ? 4 : 16);
    const size_t kept = size < blocks[index].size ? size : blocks[index].size;
    unsigned char* bytes = blocks[index].bytes;
    CHECK(is_all(bytes, blocks[index].size, mark));
    const int action = rand_r(&seed) % 4;
    if (action != 0) free(bytes);
    // NOLINTNEXTLINE(bugprone-suspicious-realloc-usage): a failure ends the program
    if (action == 0) CHECK((bytes = realloc(bytes, size)) != NULL && is_all(bytes, kept, mark));
    if (action == 1) CHECK((bytes = calloc(size, 1)) != NULL && is_all(bytes, size, 0));
    if (action == 2) CHECK((uintptr_t)(bytes = aligned_alloc(alignment, size)) % alignment == 0);
    if (action == 3) bytes = malloc(size);
    CHECK((uintptr_t)bytes % 16 == 0 && malloc_usable_size(bytes) >= size);
    blocks[index].size = size;
    blocks[index].bytes = memset(bytes, mark, malloc_usable_size(bytes));
    if (step % 500 == 0) sched_yield();
  }
  for (int index = 0; index < kBlocks; ++index) free(blocks[index].bytes);
  return strdup("done");
}

static void churn_alone(void) { free(churn((void*)1)); }

static void churn_in_threads_and_child(void) {
  const pthread_t threads[] = {start_thread(churn, (void*)2), start_thread(churn, (void*)3)};
  sched_yield();
  CHECK(status_of(start_child(churn_alone)) == 0);
  for (size_t index = 0; index < COUNT(threads); ++index) free(result_of(threads[index]));
}

// As the kernel has it for the leader.
static long status_number(const char* format) {
  FILE* status = fopen("/proc/self/status", "r");
  long number = -1;
  for (char line[256]; fgets(line, sizeof line, status) != NULL;) sscanf(line, format, &number);
  fclose(status);
  return number;
}

static void keep_ten_million_blocks(void) {
  void** list = NULL;
  for (int count = 0; count < 10000000; ++count) {
    void** node = malloc(sizeof *node);
    CHECK(node != NULL);
    *node = list;
    list = node;
  }
  FILE* maps = fopen("/proc/self/maps", "r");
  int mappings = 0;
  for (int letter = 0; (letter = getc(maps)) != EOF;) mappings += letter == '\n';
  CHECK(mappings < 200);
  const long full = status_number("RssAnon: %ld");
  while (list != NULL) {
    void** next = *list;
    free(list);
    list = next;
  }
  malloc_trim(0);
  CHECK(status_number("RssAnon: %ld") < full / 4);
}

static char* map(size_t size, int protection, int flags) {
  char* memory = mmap(NULL, size, protection, MAP_ANONYMOUS | flags, -1, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static void keep_many_mappings(void) {
  for (int count = 0; count < 70000; ++count) map(4096, PROT_READ | PROT_WRITE, MAP_PRIVATE);
}

static void trim_reservations(void) {
  for (size_t size = 1 << 16; size <= (size_t)1 << 36; size <<= 2) {
    char* start = map(2 * size, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
    const size_t head = -(uintptr_t)start % size;
    CHECK(head == 0 || munmap(start, head) == 0);
    CHECK(munmap(start + head + size, size - head) == 0);
    CHECK(mprotect(start + head + size - 4096, 4096, PROT_READ | PROT_WRITE) == 0);
    start[head + size - 1] = 1;
  }
}

// It outgrows one cell after another.
static void grow_a_stack(void) {
  size_t size = 1 << 20;
  char* memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_STACK | MAP_NORESERVE);
  for (memory[0] = 1; size < 1 << 30; size += size / 2 & ~4095) {
    memory = mremap(memory, size, size + (size / 2 & ~4095), MREMAP_MAYMOVE);
    CHECK(memory != MAP_FAILED && memory[0] == 1);
    CHECK(madvise(memory + size, 4096, MADV_DONTNEED) == 0);
    memory[size] = 2;
  }
}

static void read_into_aligned_rest(void) {
  const int zero = open("/dev/zero", O_RDONLY);
  for (size_t size = 16 << 10; size < 1 << 20; size += size / 7) {
    char* block = malloc(size);
    const size_t skipped = -(uintptr_t)block % 4096;
    CHECK(read(zero, block + skipped, size - skipped) > 0);
    free(block);
  }
}

static void queue_heap_pointer_and_int(void) {
  sigset_t set;
  siginfo_t info;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
  volatile union sigval value = {.sival_ptr = malloc(1)};
  CHECK(sigqueue(getpid(), SIGRTMIN, value) == 0 && sigwaitinfo(&set, &info) == SIGRTMIN);
  CHECK(info.si_value.sival_ptr == value.sival_ptr);
  value.sival_ptr = &info;
  value.sival_int = 42;
  CHECK(sigqueue(getpid(), SIGRTMIN, value) == 0 && sigwaitinfo(&set, &info) == SIGRTMIN);
  CHECK(info.si_value.sival_int == 42);
}

static void allocate_under_filter(void) {
  deny_call(SYS_madvise, SECCOMP_RET_KILL_PROCESS);
  for (int count = 0; count < 1000; ++count) CHECK(malloc(100000) != NULL);
}

static void make_temporary_file(void) {
  char name[] = "XXXXXX";
  CHECK(mkstemp(name) >= 0 && unlink(name) == 0);
}

static volatile sig_atomic_t caught;
static void catch_signal(int number) { caught = number; }

// mvee has to install the handler again after the trap.
static void keep_handler_over_rdtsc(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGSEGV);
  signal(SIGSEGV, catch_signal);
  CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && __rdtsc() != 0);
  CHECK(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0 && raise(SIGSEGV) == 0 && caught == SIGSEGV);
}

// These two are errors, for the tests of messages.
static void overflow_by_zero(void) {
  volatile char* volatile block = malloc(10);
  block[10] = 0;
  free((char*)block);
  puts("unnoticed");
}

static void underflow_by_zero(void) {
  volatile char* volatile block = malloc(200000);
  block[-1] = 0;
  free((char*)block);
  puts("unnoticed");
}

static void execute_itself(void) {
  execl("/proc/self/exe", "allocations", "name_build", NULL);
  CHECK(0);
}

#ifndef BUILD
#define BUILD 0
#endif
// Builds differ in size, and in what is made read-only after relocation.
const void* const kRelocated[1 + BUILD * 2000] = {kRelocated};

static void name_build(void) { printf("%d\n", BUILD); }

static void call_leaders_address(void) {
  void (*function)(void) = churn_alone;
  mvee_replicate(&function, sizeof function);
  function();
  puts("called");
}

int main(int count, char** arguments) {
  static const struct scenario kScenarios[] = {
      {"corner_cases", meet_corner_cases},
      {"churn", churn_alone},
      {"threads_and_child", churn_in_threads_and_child},
      {"ten_million_blocks", keep_ten_million_blocks},
      {"many_mappings", keep_many_mappings},
      {"reservations", trim_reservations},
      {"growth", grow_a_stack},
      {"aligned_rest", read_into_aligned_rest},
      {"sigval", queue_heap_pointer_and_int},
      {"filter", allocate_under_filter},
      {"temporary_file", make_temporary_file},
      {"handler", keep_handler_over_rdtsc},
      {"overflow", overflow_by_zero},
      {"underflow", underflow_by_zero},
      {"execute_itself", execute_itself},
      {"name_build", name_build},
      {"call_leaders_address", call_leaders_address},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
