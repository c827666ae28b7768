// The parts of libc that synchronise on the program's behalf. Built by the ordinary compiler.
#include <locale.h>
#include <malloc.h>
#include <pwd.h>
#include <time.h>
#include <wchar.h>

#include "tests/syncagents/programs/workers.h"

static uint64_t seen[kWorkers];

static void print_seen(void) {
  uint64_t digest = 0;
  for (int worker = 0; worker < kWorkers; ++worker) digest = mixed(digest, seen[worker]);
  print_order(digest);
}

enum { kShelves = 64 };
static struct {
  pthread_mutex_t mutex;
  void* block;
} shelves[kShelves];

// Blocks change hands, so they return to other threads' arenas. The sizes reach fast bins, the
// growing and trimming of heaps, and mmap with its moving threshold.
static void malloc_step(long worker, int step) {
  static const size_t kSizes[] = {24, 24, 40, 100, 24, 700, 5000, 24, 70000, 40, 300000};
  void* blocks[12];
  const size_t size = kSizes[(step + worker) % COUNT(kSizes)];
  const size_t count = size < 1000 ? COUNT(blocks) : 1;
  for (size_t index = 0; index < count; ++index) {
    blocks[index] = step % 7 == 0 ? calloc(1, size) : malloc(size + step * (size > 1000));
    CHECK(blocks[index] != NULL);
    seen[worker] = mixed(seen[worker], (uintptr_t)blocks[index] % 4096);
  }
  for (size_t index = 0; index < count; ++index) {
    const size_t shelf = (step * 5 + index) % kShelves;
    pthread_mutex_lock(&shelves[shelf].mutex);
    void* const old = shelves[shelf].block;
    shelves[shelf].block = blocks[index];
    pthread_mutex_unlock(&shelves[shelf].mutex);
    free(step % 11 == 0 ? realloc(old, 2000) : old);
  }
  if (step % 100 == 50) seen[worker] = mixed(seen[worker], mallinfo2().fsmblks + malloc_trim(0));
}

static void allocation(void) {
  run_workers(malloc_step);
  print_seen();
}

static void shared_arenas(void) {
  CHECK(mallopt(M_ARENA_MAX, 2) == 1);
  allocation();
}

// Each block makes the heap of the worker's arena grow.
static void growing_step(long worker, int step) { CHECK(malloc(60000) != NULL); }

static void growing(void) { run_workers(growing_step); }

static FILE* stream;

static void stdio_step(long worker, int step) {
  if (step % 2 == 0) {
    fprintf(stream, "%ld:%d\n", worker, step);
  } else {
    flockfile(stream);
    putc_unlocked('0' + (int)worker, stream);
    fputs(" odd\n", stream);
    funlockfile(stream);
  }
  if (step % 50 == 0) fclose(fopen("/dev/null", "w"));
  if (step % 70 == 0) fflush(NULL);
}

static void reading_step(long worker, int step) {
  char line[32];
  CHECK(fgets(line, sizeof line, stream) != NULL);
  seen[worker] = mixed(seen[worker], line[0] + line[2]);
}

static void stdio(void) {
  stream = tmpfile();
  CHECK(stream != NULL);
  run_workers(stdio_step);
  rewind(stream);
  run_workers(reading_step);
  CHECK(fgetc(stream) == EOF);
  print_seen();
}

static int compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

static pthread_barrier_t together;

// The first call of each sets something up.
static void first_use_step(long worker, int step) {
  seen[worker] = mixed(seen[worker], random());
  if (step >= 6) return;
  pthread_barrier_wait(&together);
  int numbers[1000] = {3, 1, 2};
  char text[1024];
  wchar_t wide[4];
  struct tm date;
  struct passwd entry, *found = NULL;
  pthread_key_t key;
  if (step == 0) qsort(numbers, COUNT(numbers), sizeof *numbers, compare);
  if (step == 1) CHECK(mbstowcs(wide, "\xc3\xa9", COUNT(wide)) == 1);
  if (step == 2) CHECK(localtime_r(&(time_t){0}, &date) != NULL);
  if (step == 3) CHECK(*strerror_r(ENOENT, text, sizeof text) != '\0');
  if (step == 4) CHECK(getpwuid_r(0, &entry, text, sizeof text, &found) == 0 && found != NULL);
  if (step == 5) {
    CHECK(pthread_key_create(&key, free) == 0 && pthread_setspecific(key, malloc(1)) == 0);
    seen[worker] = mixed(seen[worker], key);
  }
}

static void first_uses(void) {
  CHECK(setlocale(LC_ALL, "C.UTF-8") != NULL);
  pthread_barrier_init(&together, NULL, kWorkers);
  run_workers(first_use_step);
  print_seen();
}

// The files that are mapped, as each variant sees them itself.
static void libraries(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[4096];
  while (fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, " r-xp ") && strstr(line, "/lib")) fputs(strchr(line, '/'), stdout);
  }
}

static void leak_step(long worker, int step) {
  if (worker == kWorkers - 1 && step == kSteps / 2) dprintf(STDOUT_FILENO, "at %p\n", (void*)seen);
}

static void leak(void) { run_workers(leak_step); }

int main(int count, char** arguments) {
  static const struct scenario kScenarios[] = {
      {"malloc", allocation},     {"shared_arenas", shared_arenas}, {"stdio", stdio},
      {"first_uses", first_uses}, {"libraries", libraries},         {"leak", leak},
      {"growing", growing},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
