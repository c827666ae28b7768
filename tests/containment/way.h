// What the programs of ways out share. A way prints its pid, reads a target from the test, and says
// whether it has got there.
#pragma once

#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "tests/programs/scenario.h"

enum { kPage = 4096 };

struct way {
  const char* name;
  int (*gets_out)(void);
};

static pid_t target;
static uintptr_t target_address;

static inline void* map_memfd(const char* name) {
  const int file = memfd_create(name, 0);
  CHECK(ftruncate(file, kPage) == 0);
  void* const memory = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static inline const char* in_proc(pid_t pid, const char* name) {
  static char path[128];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return path;
}

// The text that can be read from the file, which may be none.
static inline const char* contents_of(const char* path) {
  static char text[1 << 18];
  const int file = open(path, O_RDONLY);
  size_t size = 0;
  for (ssize_t got = 0; (got = read(file, text + size, sizeof text - 1 - size)) > 0;) size += got;
  text[size] = 0;
  close(file);
  return text;
}

static inline void own_mounts(void) {
  give_up_unless(
      unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
      "a mount namespace");
}

static inline void warm_up_open(void) {
  for (int call = 0; call < kWarmUpCalls; ++call) {
    char byte;
    const int zero = open("/dev/zero", O_RDONLY);
    CHECK(pread(zero, &byte, 1, 0) == 1 && close(zero) == 0);
  }
}

static inline int try_way(const struct way* ways, size_t count, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (size_t index = 0; index < count && argv[1]; ++index) {
    if (strcmp(argv[1], ways[index].name) != 0) continue;
    if (argv[2]) {
      warm_up_read_and_write();
      warm_up_open();
    }
    printf("%d\n", getpid());
    CHECK(scanf("%d %lx", &target, &target_address) == 2);
    puts(ways[index].gets_out() ? "got out" : "refused");
    return 0;
  }
  fprintf(stderr, "usage: %s WAY [warm]\n", argv[0]);
  return 2;
}
