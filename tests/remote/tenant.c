// What only a run with a remote follower needs a program for. It comes in two builds.
#include <signal.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "tests/programs/scenario.h"

// The builds lay this out differently.
struct account {
#ifdef OTHER_BUILD
  int is_admin;
  char name[8];
  char spare[8];
#else
  char name[8];
  int is_admin;
  char spare[8];
#endif
};

static void log_in(void) {
  static struct account account;
  char line[16];
  const ssize_t size = read(0, line, sizeof line);
  volatile char* name = account.name;
  for (ssize_t index = 0; index < size; ++index) name[index] = line[index];
  puts(*(volatile int*)&account.is_admin ? "admin" : "guest");
}

static volatile sig_atomic_t signals;
static void count_signal(int number) { signals += number == SIGUSR1; }
static void* echo(void* word) { return strdup(word); }

static void work(void) {
  signal(SIGUSR1, count_signal);
  raise(SIGUSR1);
  puts(result_of(start_thread(echo, "thread")));
  const int file = open("/etc/passwd", O_RDONLY);
  const char* text = mmap(NULL, 4, PROT_READ, MAP_PRIVATE, file, 0);
  CHECK(text != MAP_FAILED);
  printf("%.4s %d\n", text, signals);
  if (fork() == 0) execl("/bin/echo", "echo", "child", NULL);
  CHECK(wait(NULL) > 0);
}

// Appends a byte to the file `ticks` for each line of input, and then answers.
static void tick(void) {
  const int file = open("ticks", O_WRONLY | O_CREAT | O_APPEND, 0600);
  for (char letter; read(0, &letter, 1) == 1;) {
    CHECK(write(file, ".", 1) == 1);
    CHECK(write(1, &letter, 1) == 1);
  }
}

static void share(void) {
  const int file = open("shared", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, 4096) == 0);
  CHECK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED);
  CHECK(errno == EACCES);
  const int segment = shmget(IPC_PRIVATE, 4096, 0600);
  CHECK(shmat(segment, NULL, 0) == (void*)-1);
  CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
}

static void write_much(int leaks) {
  enum { kSize = 6 << 20 };
  char* bytes = calloc(kSize, 1);
  if (leaks) memcpy(bytes + kSize - sizeof bytes, &bytes, sizeof bytes);
  CHECK(write(1, bytes, kSize) == kSize);
}
static void large_write(void) { write_much(0); }
static void large_leak(void) { write_much(1); }

// Maps a file with other contents each time.
static void map_versions(void) {
  static char bytes[1 << 20];
  for (int version = 1; version <= 24; ++version) {
    memset(bytes, version, sizeof bytes);
    const int file = open("version", O_RDWR | O_CREAT | O_EXCL, 0600);
    CHECK(write(file, bytes, sizeof bytes) == sizeof bytes);
    char* mapped = mmap(NULL, sizeof bytes, PROT_READ, MAP_PRIVATE, file, 0);
    CHECK(mapped != MAP_FAILED && mapped[sizeof bytes - 1] == version);
    CHECK(munmap(mapped, sizeof bytes) == 0 && close(file) == 0 && unlink("version") == 0);
  }
}

static void change_mapped(void) {
  const int file = open("changing", O_RDWR | O_CREAT, 0600);
  CHECK(write(file, "old", 3) == 3);
  const char* mapped = mmap(NULL, 3, PROT_READ, MAP_PRIVATE, file, 0);
  CHECK(mapped != MAP_FAILED && pwrite(file, "new", 3, 0) == 3);
  CHECK(write(1, mapped, 3) == 3);
}

static void use_much_stack(void) {
  volatile char frame[4 << 20];
  for (size_t end = sizeof frame; end != 0; end -= 4096) frame[end - 1] = 1;
  CHECK(frame[sizeof frame - 1] == 1);
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario scenarios[] = {
      {"log_in", log_in},
      {"work", work},
      {"tick", tick},
      {"share", share},
      {"large_write", large_write},
      {"large_leak", large_leak},
      {"map_versions", map_versions},
      {"change_mapped", change_mapped},
      {"use_much_stack", use_much_stack},
  };
  return run_scenario(scenarios, COUNT(scenarios), argv);
}
