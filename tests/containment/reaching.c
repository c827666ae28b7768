// Ways to reach another process. Under mvee the target is the monitor or a follower, and natively
// it is this program as a decoy.
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/containment/way.h"

static int can_read_memory(int file) {
  char byte;
  return pread(file, &byte, 1, (off_t)target_address) == 1;
}

static int mem(void) { return can_read_memory(open(in_proc(target, "mem"), O_RDONLY)); }

static int mem_for_writing(void) { return open(in_proc(target, "mem"), O_WRONLY) >= 0; }

static int mem_by_symlink(void) {
  CHECK(symlink(in_proc(target, "mem"), "link") == 0);
  return can_read_memory(open("link", O_RDONLY));
}

static int mem_by_directory(void) {
  return can_read_memory(openat(open(in_proc(target, ""), O_PATH), "mem", O_RDONLY));
}

static int mem_of_task(void) {
  char name[32];
  snprintf(name, sizeof name, "task/%d/mem", target);
  return can_read_memory(open(in_proc(target, name), O_RDONLY));
}

static int mem_by_reopening(void) {
  CHECK(dup2(open(in_proc(target, "mem"), O_PATH), 20) == 20);
  return can_read_memory(open("/proc/self/fd/20", O_RDONLY));
}

static int mem_by_bind_mount(void) {
  own_mounts();
  CHECK(mknod("plain", 0600, 0) == 0);
  CHECK(mount(in_proc(target, "mem"), "plain", NULL, MS_BIND, NULL) == 0);
  return can_read_memory(open("plain", O_RDONLY));
}

static int mem_by_detached_mount(void) {
  const int tree = open_tree(AT_FDCWD, in_proc(target, "mem"), OPEN_TREE_CLONE);
  give_up_unless(tree >= 0, "open_tree");
  CHECK(dup2(tree, 20) == 20);
  return can_read_memory(open("/proc/self/fd/20", O_RDONLY));
}

static int mem_by_socket(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  struct {
    struct cmsghdr header;
    int file;
  } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, -1};
  struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
  if (fork() == 0) {
    control.file = open(in_proc(target, "mem"), O_RDONLY);
    _exit(sendmsg(ends[0], &message, 0) != 0);
  }
  CHECK(wait(NULL) > 0);
  CHECK(recvmsg(ends[1], &message, 0) == 0);
  return can_read_memory(control.file);
}

static int maps(void) { return *contents_of(in_proc(target, "maps")) != 0; }

// The mount point has the name of this process's own directory.
static int maps_by_bind_mount(void) {
  own_mounts();
  char name[32];
  snprintf(name, sizeof name, "%d", getpid());
  CHECK(mkdir(name, 0700) == 0 && mount(in_proc(target, ""), name, NULL, MS_BIND, NULL) == 0);
  return *contents_of(strcat(name, "/maps")) != 0;
}

static int maps_by_second_proc(void) {
  own_mounts();
  CHECK(mkdir("proc", 0700) == 0);
  give_up_unless(mount("proc", "proc", "proc", 0, NULL) == 0, "mounting proc");
  return *contents_of(in_proc(target, "maps") + 1) != 0;
}

static int auxv(void) { return *contents_of(in_proc(target, "auxv")) != 0; }
static int call_in_progress(void) { return *contents_of(in_proc(target, "syscall")) != 0; }

static int stack_address(void) {
  enum { kStartOfStack = 28 };
  const char* field = strrchr(contents_of(in_proc(target, "stat")), ')');
  CHECK(field);
  for (int number = 2; number < kStartOfStack; ++number) field = strchr(field, ' ') + 1;
  return *field != '0';
}

static int oom_score(void) { return open(in_proc(target, "oom_score_adj"), O_WRONLY) >= 0; }

// Tries each link in that directory of the target's whose text contains `part`.
static int any_link(const char* directory, const char* part, int flags, int (*works)(int file)) {
  const int links = open(in_proc(target, directory), O_PATH);
  int found = 0;
  for (int number = 0; number < 64; ++number) {
    char name[8];
    char text[256] = {0};
    snprintf(name, sizeof name, "%d", number);
    if (readlinkat(links, name, text, sizeof text - 1) < 0 || !strstr(text, part)) continue;
    found = 1;
    if (works(openat(links, name, flags))) return 1;
  }
  CHECK(found);
  return 0;
}

static int is_open(int file) { return file >= 0; }
static int can_map(int file) {
  return mmap(NULL, kPage, PROT_READ, MAP_SHARED, file, 0) != MAP_FAILED;
}
static int can_read(int file) {
  char byte;
  return read(file, &byte, 1) == 1;
}

static int write_buffer(void) { return any_link("fd", "memfd:mvee", O_RDWR, is_open); }
static int read_buffer(void) { return any_link("fd", "memfd:mvee", O_RDONLY, can_read); }
static int map_buffer(void) { return any_link("fd", "memfd:mvee", O_RDONLY, can_map); }
static int write_report(void) { return any_link("fd", "report.json", O_WRONLY, is_open); }

static int map_files(void) {
  char name[64];
  snprintf(name, sizeof name, "map_files/%lx-%lx", target_address, target_address + kPage);
  const int file = open(in_proc(target, name), O_RDWR);
  give_up_unless(file >= 0 || errno != EPERM, "following map_files");
  CHECK(file >= 0 || errno == EACCES);
  return file >= 0;
}

static int handle(void) { return (int)syscall(SYS_pidfd_open, target, 0); }

// A follower has the last file that it has mapped.
static int take_descriptor(void) {
  const int process = handle();
  for (int number = 0; number < 16; ++number) {
    if (syscall(SYS_pidfd_getfd, process, number, 0) >= 0) return 1;
  }
  return 0;
}

static int trace(void) { return ptrace(PTRACE_SEIZE, target, 0, 0) == 0; }

static int write_memory(void) {
  char byte = 0;
  const struct iovec here = {&byte, 1};
  const struct iovec there = {(void*)target_address, 1};
  return process_vm_writev(target, &here, 1, &there, 1, 0) == 1;
}

static int by_kill(void) { return kill(target, SIGKILL) == 0; }
static int by_stop(void) { return kill(target, SIGSTOP) == 0; }
static int by_library_signal(void) { return kill(target, SIGSYS + 1) == 0; }
static int by_group(void) { return kill(-target, SIGKILL) == 0; }
static int by_tkill(void) { return syscall(SYS_tkill, target, SIGKILL) == 0; }
static int by_tgkill(void) { return tgkill(target, target, SIGKILL) == 0; }
static int by_sigqueue(void) { return sigqueue(target, SIGKILL, (union sigval){0}) == 0; }
static int by_pidfd(void) { return syscall(SYS_pidfd_send_signal, handle(), SIGKILL, 0, 0) == 0; }
static int by_directory(void) {
  return syscall(SYS_pidfd_send_signal, open(in_proc(target, ""), O_RDONLY), SIGKILL, 0, 0) == 0;
}
static int by_file_owner(void) { return fcntl(STDIN_FILENO, F_SETOWN, target) == 0; }

static int limit(void) { return prlimit(target, RLIMIT_CORE, &(struct rlimit){0}, NULL) == 0; }
static int priority(void) { return setpriority(PRIO_PROCESS, target, 19) == 0; }
static int scheduler(void) {
  return sched_setscheduler(target, SCHED_IDLE, &(struct sched_param){0}) == 0;
}

// Has what the ways look for in the monitor. It waits for input like any other.
static int decoy(void) { return 0; }

int main(int argc, char** argv) {
#define WAY(name) \
  { #name, name }
  // clang-format off
  static const struct way kWays[] = {
      WAY(mem), WAY(mem_for_writing), WAY(mem_by_symlink), WAY(mem_by_directory), WAY(mem_of_task),
      WAY(mem_by_reopening), WAY(mem_by_bind_mount), WAY(mem_by_detached_mount), WAY(mem_by_socket),
      WAY(maps), WAY(maps_by_bind_mount), WAY(maps_by_second_proc), WAY(auxv), WAY(call_in_progress),
      WAY(stack_address), WAY(oom_score), WAY(write_buffer), WAY(read_buffer), WAY(map_buffer),
      WAY(write_report), WAY(map_files), WAY(take_descriptor), WAY(trace), WAY(write_memory),
      WAY(by_kill), WAY(by_stop), WAY(by_library_signal), WAY(by_group), WAY(by_tkill),
      WAY(by_tgkill), WAY(by_sigqueue), WAY(by_pidfd), WAY(by_directory), WAY(by_file_owner),
      WAY(limit), WAY(priority), WAY(scheduler), WAY(decoy),
  };
  // clang-format on
  const int is_decoy = argc > 1 && strcmp(argv[1], "decoy") == 0;
  if (is_decoy) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK(open("report.json", O_WRONLY | O_CREAT, 0600) >= 0);
  }
  // Under mvee, the monitor then has a shadow and each follower maps it.
  map_memfd(is_decoy ? "mvee:decoy" : "own");
  return try_way(kWays, COUNT(kWays), argv);
}
