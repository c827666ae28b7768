// Usage: many threads|processes|descriptors COUNT
// Makes that many, all alive at once, and then lets them go.
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kMost = 100000, kStackBytes = 64 << 10 };

static pthread_barrier_t all_started;

static void* wait_for_the_rest(void* unused) {
  pthread_barrier_wait(&all_started);
  return unused;
}

static void make_threads(int count) {
  static pthread_t threads[kMost];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_barrier_init(&all_started, NULL, count + 1);
  for (int index = 0; index < count; ++index) {
    if (pthread_create(&threads[index], &attributes, wait_for_the_rest, NULL) != 0) {
      errx(1, "cannot start thread %d", index);
    }
  }
  pthread_barrier_wait(&all_started);
  for (int index = 0; index < count; ++index) pthread_join(threads[index], NULL);
}

static void make_processes(int count) {
  int gate[2];
  if (pipe(gate) != 0) err(1, "pipe");
  for (int index = 0; index < count; ++index) {
    const pid_t child = fork();
    if (child < 0) err(1, "fork");
    if (child > 0) continue;
    char byte = 0;
    close(gate[1]);
    _exit(read(gate[0], &byte, 1) != 0);
  }
  close(gate[1]);
  for (int status = 0; count > 0; --count) {
    if (wait(&status) < 0 || status != 0) errx(1, "a child failed");
  }
}

static void make_descriptors(int count) {
  static int descriptors[kMost];
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  for (int index = 0; index < count; ++index) {
    descriptors[index] = open("/dev/null", O_RDWR);
    if (descriptors[index] < 0) err(1, "descriptor %d", index);
  }
  for (int index = 0; index < count; ++index) {
    if (write(descriptors[index], "", 1) != 1 || close(descriptors[index]) != 0) err(1, "write");
  }
}

int main(int argc, char** argv) {
  const int count = argc == 3 ? atoi(argv[2]) : -1;
  if (count < 0 || count > kMost) errx(2, "usage: many threads|processes|descriptors COUNT");
  if (strcmp(argv[1], "threads") == 0) {
    make_threads(count);
  } else if (strcmp(argv[1], "processes") == 0) {
    make_processes(count);
  } else if (strcmp(argv[1], "descriptors") == 0) {
    make_descriptors(count);
  } else {
    errx(2, "cannot make %s", argv[1]);
  }
  return 0;
}
