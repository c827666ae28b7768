// Many threads, processes or descriptors at once, and what happens past a limit.
#include <poll.h>
#include <sys/resource.h>

#include "tests/programs/scenario.h"

enum { kTasks = 1000, kDescriptors = 10000 };

static int channel[2];

static void wait_for_end_of_channel(void) {
  char byte;
  CHECK(read(channel[0], &byte, 1) == 0);
}

static void* wait_in_thread(void* number) {
  wait_for_end_of_channel();
  return number;
}

static void start_many_threads(void) {
  static pthread_t threads[kTasks];
  CHECK(pipe(channel) == 0);
  for (intptr_t index = 0; index < kTasks; ++index) {
    threads[index] = start_thread(wait_in_thread, (void*)index);
  }
  close(channel[1]);
  for (intptr_t index = 0; index < kTasks; ++index)
    CHECK(result_of(threads[index]) == (void*)index);
}

static void wait_in_child(void) {
  close(channel[1]);
  wait_for_end_of_channel();
}

static void end_children(int count) {
  close(channel[1]);
  for (int status = 0; count > 0; --count) CHECK(wait(&status) > 0 && status == 0);
}

static void start_many_processes(void) {
  CHECK(pipe(channel) == 0);
  for (int index = 0; index < kTasks; ++index) start_child(wait_in_child);
  end_children(kTasks);
}

static void open_many_descriptors(void) {
  static struct pollfd entries[kDescriptors];
  const struct rlimit limit = {kDescriptors + 3, kDescriptors + 3};
  give_up_unless(setrlimit(RLIMIT_NOFILE, &limit) == 0, "the descriptor limit is too low");
  for (int index = 0; index < kDescriptors; ++index) {
    entries[index] = (struct pollfd){.fd = open("/dev/zero", O_RDONLY), .events = POLLIN};
    char byte = 1;
    CHECK(entries[index].fd == index + 3 && read(index + 3, &byte, 1) == 1 && byte == 0);
  }
  CHECK_FAILS(open("/dev/zero", O_RDONLY), EMFILE);
  CHECK(poll(entries, kDescriptors, 0) == kDescriptors);
}

// Every variant's tasks count, so the limit comes sooner under the monitor; but it is just a limit.
static void reach_process_limit(void) {
  CHECK(pipe(channel) == 0 && getuid() != 0);
  int started = 0;
  for (rlim_t allowed = 1; started < 5; ++allowed) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NPROC, &limit) == 0);
    limit.rlim_cur = allowed;
    CHECK(setrlimit(RLIMIT_NPROC, &limit) == 0);
    const pid_t child = fork();
    if (child == 0) {
      wait_in_child();
      _exit(0);
    }
    CHECK(child > 0 ? allowed > 1 : errno == EAGAIN);
    started += child > 0;
  }
  end_children(started);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"threads", start_many_threads},
      {"processes", start_many_processes},
      {"descriptors", open_many_descriptors},
      {"process_limit", reach_process_limit},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
