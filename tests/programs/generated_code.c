// Code that is written at run time, as by a JIT compiler.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

enum { kPage = 4096 };

// The monitor must not have rewritten the site: its owner will change it, and may read it back.
static void run_hot(const unsigned char* code, long expected) {
  __builtin___clear_cache((char*)code, (char*)code + kPage);
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(((long (*)(void))code)() == expected);
  CHECK((code[0] & kFirstByteMask) == kFirstByteOfCall);
}

static unsigned char* map_page(int access, int flags, int file) {
  unsigned char* const page = mmap(NULL, kPage, access, flags, file, 0);
  CHECK(page != MAP_FAILED);
  return page;
}

static void generate_twice(unsigned char* writable, const unsigned char* executable) {
  emit_call(writable, SYS_getpid);
  run_hot(executable, getpid());
  emit_call(writable, SYS_getppid);
  run_hot(executable, getppid());
}

static void use_writable_code(void) {
  unsigned char* const page =
      map_page(PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  generate_twice(page, page);
}

static void use_two_views(void) {
  const int file = memfd_create("code", 0);
  CHECK(ftruncate(file, kPage) == 0);
  unsigned char* const writable = map_page(PROT_READ | PROT_WRITE, MAP_SHARED, file);
  generate_twice(writable, map_page(PROT_READ | PROT_EXEC, MAP_SHARED, file));
}

static void flip_access(void) {
  unsigned char* const page = map_page(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  for (int round = 0; round < 4; ++round) {
    CHECK(mprotect(page, kPage, PROT_READ | PROT_WRITE) == 0);
    emit_call(page, round % 2 ? SYS_getpid : SYS_getppid);
    CHECK(mprotect(page, kPage, PROT_READ | PROT_EXEC) == 0);
    run_hot(page, round % 2 ? getpid() : getppid());
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"writable", use_writable_code},
      {"two_views", use_two_views},
      {"flipped", flip_access},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
