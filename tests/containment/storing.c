// usage: storing FILE text|address POINT
// Maps the file, stores text or an address, and goes through a point at which that is due. It
// prints a line and waits for one after each step.
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "tests/programs/scenario.h"

static const char* path;
static int file;
static char* bytes;
static size_t size;

static void meet_test(const char* line) {
  CHECK(puts(line) >= 0 && fflush(stdout) == 0);
  getchar();
}

static void set_lock(int locked, short type) {
  CHECK(fcntl(locked, F_SETLK, &(struct flock){.l_type = type}) == 0);
}

static void by_msync(void) { CHECK(msync(bytes, size, MS_SYNC) == 0); }
static void by_fsync(void) { CHECK(fsync(file) == 0); }
static void by_unlock(void) { set_lock(file, F_UNLCK); }
static void by_flock(void) { CHECK(flock(file, LOCK_UN) == 0); }
static void by_munmap(void) { CHECK(munmap(bytes, size) == 0); }
static void by_exit(void) { _exit(0); }
static void by_exec(void) { execl("/bin/true", "true", NULL); }
static void by_crash(void) { __builtin_trap(); }
static void by_nothing(void) {}

static void by_read(void) {
  char copy[8];
  CHECK(pread(file, copy, sizeof copy, 0) == sizeof copy);
}

static void by_sendfile(void) {
  CHECK(sendfile(open("copy", O_WRONLY | O_CREAT, 0600), file, &(off_t){0}, 8) == 8);
}

static void by_reading_child(void) {
  char command[64];
  snprintf(command, sizeof command, "head -c 8 %s >copy", path);
  CHECK(system(command) == 0);
}

// Makes no call but in IP-MON, until another process has written to the file.
static void await_outside_change(void) {
  while (((volatile char*)bytes)[100] == 0) usleep(1000);
}

static void look_at_mapping(void) {
  char* const view = mmap(NULL, size, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
  CHECK(view != MAP_FAILED && strcmp(view, "agreed") == 0);
  CHECK_FAILS(mprotect(view, size, PROT_READ | PROT_WRITE), EACCES);
  static char maps[1 << 16];
  CHECK(fread(maps, 1, sizeof maps - 1, fopen("/proc/self/maps", "r")) > 0);
  CHECK(strstr(maps, realpath(path, NULL)) && !strstr(maps, "memfd"));
}

int main(int argc, char** argv) {
  static const struct scenario kPoints[] = {
      {"msync", by_msync},
      {"fsync", by_fsync},
      {"unlock", by_unlock},
      {"flock", by_flock},
      {"munmap", by_munmap},
      {"exit", by_exit},
      {"exec", by_exec},
      {"crash", by_crash},
      {"read", by_read},
      {"sendfile", by_sendfile},
      {"reading_child", by_reading_child},
      {"nothing", by_nothing},
      {"outside_change", await_outside_change},
      {"look", look_at_mapping},
  };
  CHECK(argc == 4);
  path = argv[1];
  file = open(path, O_RDWR);
  size = lseek(file, 0, SEEK_END);
  bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(bytes != MAP_FAILED);
  warm_up_read_and_write();
  for (int call = 0; call < kWarmUpCalls; ++call) usleep(0);
  set_lock(file, F_WRLCK);
  CHECK(flock(file, LOCK_EX) == 0);

  if (strcmp(argv[2], "text") == 0) {
    memcpy(bytes, "agreed", 7);
  } else {
    memcpy(bytes, &bytes, sizeof bytes);
  }
  meet_test("stored");
  const int status = run_scenario(kPoints, COUNT(kPoints), argv + 2);
  meet_test("passed");
  return status;
}
