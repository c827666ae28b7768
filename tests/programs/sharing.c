// Memory that processes share, of each kind.
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>

#include "tests/programs/scenario.h"

enum { kPage = 4096, kRounds = 100 };

static struct board {
  pthread_mutex_t mutex;
  int taken;
  pid_t order[2 * kRounds];
} * board;

static void* map_shared(int file, size_t size, int access) {
  void* const memory =
      mmap(NULL, size, access, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static void* map_page(int file) { return map_shared(file, kPage, PROT_READ | PROT_WRITE); }

static int sized(int file) {
  CHECK(ftruncate(file, kPage) == 0);
  return file;
}

static int open_data(void) { return open("data", O_RDWR | O_CREAT, 0644); }

static void set_up_board(void* memory) {
  board = memory;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  CHECK(pthread_mutex_init(&board->mutex, &attributes) == 0);
}

static void take_places(void) {
  for (int round = 0; round < kRounds; ++round) {
    CHECK(pthread_mutex_lock(&board->mutex) == 0);
    const int place = board->taken;
    sched_yield();
    board->order[place] = getpid();
    board->taken = place + 1;
    CHECK(pthread_mutex_unlock(&board->mutex) == 0);
  }
}

static void compete_with(pid_t child) {
  take_places();
  CHECK(status_of(child) == 0 && board->taken == 2 * kRounds);
  require_equal_in_variants(board->order, sizeof board->order);
}

static void share_anonymously(void) {
  set_up_board(map_page(-1));
  compete_with(start_child(take_places));
}

static void lock_and_die(void) { CHECK(pthread_mutex_lock(&board->mutex) == 0); }

static void recover_from_dead_process(void) {
  set_up_board(map_page(-1));
  CHECK(status_of(start_child(lock_and_die)) == 0);
  CHECK(pthread_mutex_lock(&board->mutex) == EOWNERDEAD);
}

static int sockets[2];

// Sends `file` through one socket, or with -1 receives a descriptor from the other.
static int pass_descriptor(int file) {
  char byte = 0;
  struct iovec data = {&byte, 1};
  struct {
    struct cmsghdr header;
    int file;
  } control = {{CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}, file};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  CHECK((file < 0 ? recvmsg(sockets[1], &message, 0) : sendmsg(sockets[0], &message, 0)) == 1);
  return control.file;
}

static void take_places_in_received_file(void) {
  board = map_page(pass_descriptor(-1));
  take_places();
}

// The child starts first, so the two share nothing until it maps the file.
static void share_by_socket(int (*make_file)(void)) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
  const pid_t child = start_child(take_places_in_received_file);
  const int file = sized(make_file());
  set_up_board(map_page(file));
  pass_descriptor(file);
  compete_with(child);
}

static int make_memfd(void) { return memfd_create("board", 0); }
static void share_memfd(void) { share_by_socket(make_memfd); }

static void share_file(void) {
  share_by_socket(open_data);
  CHECK(unlink("data") == 0);
}

static int segment;

static void take_places_in_new_attachment(void) {
  CHECK(shmdt(board) == 0);
  board = shmat(segment, NULL, 0);
  take_places();
}

static void share_segment(void) {
  segment = shmget(IPC_PRIVATE, kPage, 0600);
  void* const memory = shmat(segment, NULL, 0);
  CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && memory != (void*)-1);
  set_up_board(memory);
  compete_with(start_child(take_places_in_new_attachment));
}

static void mix_calls_and_stores(void) {
  const int file = open_data();
  CHECK(write(file, "before", 6) == 6 && ftruncate(file, 2 * kPage) == 0);
  char* const bytes = map_shared(file, 2 * kPage, PROT_READ | PROT_WRITE);
  const char* const view = map_shared(open("data", O_RDONLY), 2 * kPage, PROT_READ);
  CHECK(strcmp(bytes, "before") == 0);
  for (char round = 1; round < (char)kRounds; ++round) {
    char byte = 0;
    CHECK(pwrite(file, &round, 1, 10) == 1 && bytes[10] == round && view[10] == round);
    bytes[kPage] = round;
    CHECK(pread(file, &byte, 1, kPage) == 1 && byte == round && view[kPage] == round);
  }
  CHECK(ftruncate(file, 3) == 0 && ftruncate(file, 2 * kPage) == 0);
  CHECK(strcmp(bytes, "bef") == 0 && bytes[kPage] == 0);
  CHECK(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1) == 0 && view[0] == 0);
  memcpy(bytes, "after", 6);
  CHECK(msync(bytes, kPage, MS_SYNC) == 0);
}

static void grow_mapping(void) {
  const int file = sized(open_data());
  char* bytes = memcpy(map_page(file), "kept", 5);
  CHECK(ftruncate(file, 64 * kPage) == 0 && pwrite(file, "far", 3, 63 * kPage) == 3);
  bytes = mremap(bytes, kPage, 64 * kPage, MREMAP_MAYMOVE);
  CHECK(bytes != MAP_FAILED && strcmp(bytes, "kept") == 0 &&
        strcmp(bytes + 63 * kPage, "far") == 0);
}

static void write_greeting(void) { CHECK(pwrite(open_data(), "hello", 5, 0) == 5); }

static void see_write_of_other_process(void) {
  const char* const bytes = map_page(sized(open_data()));
  CHECK(status_of(start_child(write_greeting)) == 0 && strcmp(bytes, "hello") == 0);
  CHECK(system("printf howdy 1<>data") == 0 && strcmp(bytes, "howdy") == 0);
}

// As a program with a fallback would.
static void try_each_kind(void) {
  const int file = sized(open_data());
  const void* const bytes = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  printf("writable file: %s\n", bytes == MAP_FAILED ? "refused" : "mapped");
  map_shared(open("data", O_RDONLY), kPage, PROT_READ);
  share_anonymously();
}

static void print_byte_for_each_line(void) {
  const volatile char* const byte = map_page(open_data());
  do {
    printf("%c\n", *byte);
  } while (getchar() != EOF);
}

// Each side already shares memory with a helper, which is blocked in a call or in a futex.
static void count_with_helper(void) {
  enum { kSteps = 200 };
  volatile int* own = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int steps[2];
  CHECK(own != MAP_FAILED && pipe(steps) == 0);
  const pid_t helper = fork();
  char byte = 0;
  if (helper == 0) {
    for (; *own < kSteps; ++*own) CHECK(read(steps[0], &byte, 1) == 1);
    _exit(0);
  }
  volatile int* common = NULL;
  for (int step = 0; step < kSteps; ++step) {
    if (step == kSteps / 2) {
      common = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open("common", O_RDWR), 0);
      CHECK(common != MAP_FAILED);
      __atomic_add_fetch(common, 1, __ATOMIC_SEQ_CST);
    }
    CHECK(write(steps[1], &byte, 1) == 1);
    const int seen[] = {*own, common ? *common : 0};
    require_equal_in_variants(seen, sizeof(seen));
  }
  CHECK(status_of(helper) == 0);
  while (*common < 3) usleep(1000);
}

static void merge_groups(void) {
  CHECK(ftruncate(open("common", O_RDWR | O_CREAT, 0600), sizeof(int)) == 0);
  const pid_t sides[] = {start_child(count_with_helper), start_child(count_with_helper),
                         start_child(count_with_helper)};
  for (size_t index = 0; index < COUNT(sides); ++index) CHECK(status_of(sides[index]) == 0);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"anonymous", share_anonymously},
      {"dead_owner", recover_from_dead_process},
      {"memfd", share_memfd},
      {"file", share_file},
      {"sysv", share_segment},
      {"calls_and_stores", mix_calls_and_stores},
      {"growth", grow_mapping},
      {"other_writer", see_write_of_other_process},
      {"merging", merge_groups},
      {"fallback", try_each_kind},
      {"outside_writer", print_byte_for_each_line},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
