// Ordinary C for which x86-64 and arm64 make different calls, and two bugs that depend on layout.
// All that a scenario learns is printed, so a follower that is told something else diverges.
#include <dirent.h>
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

#include "tests/programs/scenario.h"

#define SEPARATE __attribute__((noipa))

static void show_status(const struct stat* status) {
  printf("%o %lu %ld %u\n", status->st_mode, (unsigned long)status->st_nlink, (long)status->st_size,
         status->st_uid);
  const long varying[] = {(long)status->st_dev,    (long)status->st_ino,   (long)status->st_rdev,
                          status->st_gid,          status->st_blksize,     status->st_blocks,
                          status->st_atim.tv_nsec, status->st_mtim.tv_sec, status->st_ctim.tv_nsec};
  require_equal_in_variants(varying, sizeof varying);
}

static void use_files(void) {
  struct stat status;
  char target[16] = "";
  CHECK(mkdir("d", 0700) == 0 && chmod("d", 0750) == 0 && chown("d", getuid(), -1) == 0);
  const int file = creat("d/a", 0640);
  CHECK(write(file, "hello", 5) == 5 && link("d/a", "d/b") == 0 && rename("d/b", "d/c") == 0);
  CHECK(symlink("c", "d/l") == 0 && readlink("d/l", target, sizeof target) == 1);
  CHECK(lchown("d/l", -1, getgid()) == 0 && access("d/l", R_OK) == 0);
  CHECK(fstat(file, &status) == 0);
  show_status(&status);
  CHECK(lstat("d/l", &status) == 0);
  show_status(&status);
  CHECK(stat("/dev/null", &status) == 0);
  show_status(&status);
  CHECK(unlink("d/a") == 0 && unlink("d/c") == 0 && unlink("d/l") == 0 && rmdir("d") == 0);
  puts(target);
}

static void use_flags(void) {
  const int folder = open(".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  const int flags = fcntl(folder, F_GETFL);
  printf("%d %d %d\n", (flags & O_DIRECTORY) != 0, (flags & O_NOFOLLOW) != 0,
         (flags & O_DIRECT) != 0);
  int ends[2];
  CHECK(pipe2(ends, O_DIRECT) == 0 && fcntl(ends[0], F_SETFL, O_DIRECT | O_NONBLOCK) == 0);
  printf("%d\n", (fcntl(ends[0], F_GETFL) & O_DIRECT) != 0);
  CHECK(dup2(folder, 40) == 40 && dup2(40, 40) == 40);
  CHECK_FAILS(dup2(41, 41), EBADF);
  CHECK(readdir(fdopendir(folder)) != NULL);
}

static void wait_for_events(void) {
  const int set = epoll_create(1);
  int counters[3];
  for (size_t index = 0; index < COUNT(counters); ++index) {
    counters[index] = eventfd(1, 0);
    struct epoll_event event = {EPOLLIN, {.ptr = &counters[index]}};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, counters[index], &event) == 0);
  }
  // Often enough for the leader's IP-MON to take these calls.
  for (int round = 0; round < 30; ++round) {
    struct epoll_event events[4];
    struct pollfd entry = {counters[0], POLLIN};
    CHECK(epoll_wait(set, events, COUNT(events), -1) == 3 && poll(&entry, 1, 1500) == 1);
    printf("%d %u %d\n", *(int*)events[2].data.ptr, events[2].events, entry.revents);
  }
  CHECK(poll(NULL, 0, 1) == 0);
}

static void note_alarm(int signal) {}

static void use_time(void) {
  const long now[] = {time(NULL), getpgrp()};
  require_equal_in_variants(now, sizeof now);
  alarm(100);
  printf("%d\n", alarm(0) > 0);
  signal(SIGALRM, note_alarm);
  ualarm(500000, 500000);
  CHECK_FAILS(pause(), EINTR);
  CHECK_FAILS(poll(NULL, 0, 100000), EINTR);
  ualarm(0, 0);
}

static void use_semaphores(void) {
  struct semid_ds status;
  const int set = semget(IPC_PRIVATE, 3, 0600);
  const int result = semctl(set, 0, IPC_STAT, &status);
  CHECK(semctl(set, 0, IPC_RMID) == 0 && result == 0);
  require_equal_in_variants(&status.sem_ctime, sizeof status.sem_ctime);
  printf("%lu %o\n", status.sem_nsems, status.sem_perm.mode);
}

static void load_library(void) {
  double (*const root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "sqrt");
  struct utsname system;
  CHECK(root != NULL && uname(&system) == 0);
  printf("%g %s\n", root(2), system.machine);
}

static void make_temporary_file(void) {
  char name[] = "fileXXXXXX";
  CHECK(mkstemp(name) >= 0 && unlink(name) == 0);
}

static size_t read_number(void) {
  char line[32];
  CHECK(fgets(line, sizeof line, stdin) != NULL);
  return strtoul(line, NULL, 10);
}

// The mutex is longer on arm64.
struct session {
  char name[16];
  pthread_mutex_t lock;
  int is_admin;
};

SEPARATE static void copy_name(char* name, size_t length) { memset(name, 'A', length); }

static void overflow_member(void) {
  static struct session session;
  copy_name(session.name, read_number());
  puts(session.is_admin ? "admin" : "guest");
}

static void show_member_distance(void) { printf("%zu\n", offsetof(struct session, is_admin) + 1); }

SEPARATE static size_t mark_in_frame(size_t index, const volatile char* callers) {
  volatile char marks[16];
  volatile char* volatile first = marks;
  first[index] = 1;
  return (size_t)(callers - first);
}

// On x86-64 a frame has the return address above its variables, and on arm64 below them.
SEPARATE static size_t run_with_flag(size_t index) {
  volatile char is_admin[64] = {0};
  const size_t distance = mark_in_frame(index, is_admin);
  puts(is_admin[0] ? "admin" : "guest");
  return distance;
}

static void overflow_frame(void) { run_with_flag(read_number()); }
static void show_frame_distance(void) { printf("%zu\n", run_with_flag(0)); }

// The same bits, which arm64 takes for another flag.
static void pass_raw_flag(void) { close(open(".", 0200000)); }

static void serve(void) {
  for (int served = 1;; ++served) {
    char request = 0;
    CHECK(poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1) == 1);
    if (read(STDIN_FILENO, &request, 1) != 1) return;
    if (request == '!') printf("%p\n", (void*)&request);
    printf("%d\n", served);
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"files", use_files},
      {"flags", use_flags},
      {"events", wait_for_events},
      {"time", use_time},
      {"semaphores", use_semaphores},
      {"library", load_library},
      {"temporary_file", make_temporary_file},
      {"member", overflow_member},
      {"member_distance", show_member_distance},
      {"frame", overflow_frame},
      {"frame_distance", show_frame_distance},
      {"raw_flag", pass_raw_flag},
      {"serve", serve},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
