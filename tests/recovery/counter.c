/* A server that counts, and has bugs. Usage: counter MODE PORT

   MODE is how it waits: accept, poll, epoll, edge, threads (one for each connection), pool (threads
   that get their connections through a queue), fork, or shared (as accept, with shared memory).
   Each request is a line; handle() lists them. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPage = 4096, kBlock = 64 * kPage, kMostClients = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long count;
static int is_poisoned;
static volatile sig_atomic_t hangups;

/* What havoc() wrecks, and inspect() looks at. */
static char *unmapped, *discarded, *hidden, *untouched, *mapped_file, *heap_end;
static int file, own_pipe[2], own_counter, own_timer;
static pthread_t helper;
static sem_t helper_asked, helper_answered;
static int helper_must_exit;

static void require(int holds) {
  if (!holds) abort();
}

static void on_hangup(int number) { hangups += number == SIGHUP; }

static char* filled_block(char byte) {
  char* block = mmap(NULL, kBlock, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return byte == 0 ? block : memset(block, byte, kBlock);
}

static int holds_only(const char* block, char byte) {
  return block[0] == byte && memcmp(block, block + 1, kBlock - 1) == 0;
}

static void* help(void* unused) {
  while (sem_wait(&helper_asked) != 0 || !helper_must_exit) sem_post(&helper_answered);
  return unused;
}

static void* sleep_for_ever(void* unused) {
  for (;;) pause();
  return unused;
}

__attribute__((noinline)) void furnish(void) {
  unmapped = filled_block('u');
  discarded = filled_block('d');
  hidden = filled_block('h');
  untouched = filled_block(0);
  file = open("/proc/self/exe", O_RDONLY);
  lseek(file, 1, SEEK_SET);
  mapped_file = mmap(NULL, kPage, PROT_READ, MAP_PRIVATE, file, 0);
  require(pipe2(own_pipe, O_NONBLOCK) == 0 && write(own_pipe[1], "job", 3) == 3);
  own_counter = eventfd(7, EFD_NONBLOCK);
  own_timer = timerfd_create(CLOCK_MONOTONIC, 0);
  timerfd_settime(own_timer, 0, &(struct itimerspec){.it_value = {3600, 0}}, NULL);
  pthread_create(&helper, NULL, help, NULL);
  heap_end = sbrk(0);
}

static void havoc(int forks) {
  char bytes[8];
  memset(untouched, 'x', kBlock);
  memset(hidden, 'x', kBlock);
  if (forks && fork() == 0) {
    close_range(0, ~0U, 0);
    _exit(sleep(1));
  }
  mprotect(hidden, kBlock, PROT_NONE);
  madvise(discarded, kBlock, MADV_DONTNEED);
  require(holds_only(discarded, 0));
  filled_block('n');
  munmap(unmapped, kBlock);
  munmap(mapped_file, kPage);
  memset(sbrk(kBlock), 'b', kBlock);
  require(dlopen("libm.so.6", RTLD_NOW) != NULL);
  close(file);
  for (int more = 0; more < 3; ++more) open("/dev/null", O_RDONLY);
  require(read(own_pipe[0], bytes, 2) == 2 && read(own_counter, bytes, 8) == 8);
  timerfd_settime(own_timer, 0, &(struct itimerspec){}, NULL);
  signal(SIGHUP, SIG_IGN);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  pthread_t other;
  pthread_create(&other, NULL, sleep_for_ever, NULL);
  helper_must_exit = 1;
  sem_post(&helper_asked);
  pthread_join(helper, NULL);
}

/* Names the first thing that is not as furnish() left it. */
static const char* inspect(void) {
  if (!holds_only(unmapped, 'u') || !holds_only(discarded, 'd')) return "freed memory";
  if (!holds_only(hidden, 'h') || !holds_only(untouched, 0)) return "written memory";
  if (memcmp(mapped_file, "\177ELF", 4) != 0) return "mapped file";
  if (syscall(SYS_brk, 0) != (long)heap_end) return "break";
  if (dlopen("libm.so.6", RTLD_NOW | RTLD_NOLOAD) != NULL) return "library";
  char bytes[8] = "";
  if (read(file, bytes, 3) != 3 || strcmp(bytes, "ELF") != 0) return "file";
  lseek(file, 1, SEEK_SET);
  if (read(own_pipe[0], bytes, 8) != 3 || strcmp(bytes, "job") != 0) return "pipe";
  require(write(own_pipe[1], "job", 3) == 3);
  eventfd_t value = 0;
  if (eventfd_read(own_counter, &value) != 0 || value != 7) return "eventfd";
  eventfd_write(own_counter, value);
  struct itimerspec timer;
  if (timerfd_gettime(own_timer, &timer) != 0 || timer.it_value.tv_sec < 3000) return "timerfd";
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  if (signal(SIGHUP, on_hangup) != on_hangup || sigismember(&blocked, SIGHUP)) return "signals";
  if (pthread_kill(helper, SIGURG) != 0) return "thread";
  sem_post(&helper_asked);
  while (sem_wait(&helper_answered) != 0) continue;
  return "intact";
}

__attribute__((noinline)) void never_called(void) { puts("never"); }

/* False once the client has gone. */
__attribute__((noinline)) int handle(int fd) {
  char line[128];
  const ssize_t size = read(fd, line, sizeof line - 1);
  if (size <= 0) return 0;
  line[size] = 0; /* AFTER THE READ */
  char reply[128] = "ok\n";
  int leaks = is_poisoned, naps = 0;
  pthread_mutex_lock(&lock);
  if (strcmp(line, "inc\n") == 0) {
    snprintf(reply, sizeof reply, "%ld\n", ++count);
  } else if (strcmp(line, "pid\n") == 0) {
    snprintf(reply, sizeof reply, "%d\n", getpid());
  } else if (strcmp(line, "hangups\n") == 0) {
    snprintf(reply, sizeof reply, "%d\n", hangups);
  } else if (strcmp(line, "inspect\n") == 0) {
    snprintf(reply, sizeof reply, "%s\n", inspect());
  } else if (strcmp(line, "furnish\n") == 0) {
    furnish();
  } else if (strcmp(line, "poison\n") == 0) {
    is_poisoned = 1;
  } else if (strcmp(line, "nap\n") == 0) {
    naps = 1;
  } else if (strcmp(line, "half\n") == 0) {
    reply[0] = 0;
  } else if (strncmp(line, "crash", 5) == 0 || strncmp(line, "stall", 5) == 0) {
    /* It trusts an address from the client, which is right in one variant at most. */
    count += 1000;
    const char* volatile address = (const char*)strtoul(line + 5, NULL, 16);
    while (line[0] == 's' && (uintptr_t)&count - (uintptr_t)address > 1 << 30) continue;
    snprintf(reply, sizeof reply, "%d\n", *address);
  } else if (strcmp(line, "astray\n") == 0) {
    /* Each variant has its own bits there, so they make different calls. */
    count += 1000;
    for (uintptr_t bits = (uintptr_t)line >> 43; bits != 0; bits >>= 1) {
      bits % 2 ? (void)getppid() : (void)getuid();
    }
  } else if (line[0] != 0x17) { /* a record of TLS just gets its "ok" */
    if (strncmp(line, "havoc", 5) == 0) havoc(strstr(line, "fork") != NULL);
    if (strcmp(line, "deafen\n") == 0) close(3);
    if (strcmp(line, "demote\n") == 0) syscall(SYS_setfsuid, 65534);
    count += 1000;
    leaks = 1;
  }
  if (leaks) snprintf(reply, sizeof reply, "%p\n", (void*)line);
  const int is_sent = reply[0] == 0 || write(fd, reply, strlen(reply)) > 0;
  pthread_mutex_unlock(&lock);
  if (naps) usleep(200000);
  return is_sent;
}

static void* serve_client(void* fd) {
  while (handle((int)(long)fd)) continue;
  close((int)(long)fd);
  return NULL;
}

static void serve_by_poll(int listener) {
  struct pollfd watched[kMostClients] = {{listener, POLLIN}};
  for (int used = 1;;) {
    if (poll(watched, used, -1) <= 0) continue;
    for (int index = used; index-- > 1;) {
      if (watched[index].revents == 0 || handle(watched[index].fd)) continue;
      close(watched[index].fd);
      watched[index] = watched[--used];
    }
    if (watched[0].revents != 0) {
      require(used < kMostClients);
      watched[used++] = (struct pollfd){accept(listener, NULL, NULL), POLLIN};
    }
  }
}

/* As servers do, it keeps a pointer with each connection. */
static void watch(int epoll, int fd, uint32_t trigger) {
  int* client = malloc(sizeof *client);
  *client = fd;
  struct epoll_event event = {EPOLLIN | trigger, {.ptr = client}};
  require(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
}

static int queue[kMostClients], queued, taken, queue_bell;

/* `source` is the listener, or the bell of the queue. */
static void serve_by_epoll(int source, uint32_t trigger) {
  const int epoll = epoll_create1(0);
  watch(epoll, source, 0);
  for (;;) {
    struct epoll_event events[16];
    const int ready = epoll_wait(epoll, events, 16, -1);
    for (int index = 0; index < ready; ++index) {
      int* client = events[index].data.ptr;
      eventfd_t one;
      if (*client != source) {
        if (handle(*client)) continue;
        close(*client);
        free(client);
      } else if (source != queue_bell) {
        watch(epoll, accept(source, NULL, NULL), trigger);
      } else if (eventfd_read(queue_bell, &one) == 0) {
        require(taken < queued);
        watch(epoll, queue[__atomic_fetch_add(&taken, 1, __ATOMIC_SEQ_CST) % kMostClients], 0);
      }
    }
  }
}

static void* work(void* unused) {
  serve_by_epoll(queue_bell, 0);
  return unused;
}

int main(int argc, char** argv) {
  require(argc == 3);
  const char* mode = argv[1];
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const struct sockaddr_in address = {AF_INET, htons(atoi(argv[2])), {htonl(INADDR_LOOPBACK)}};
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  require(listener == 3 && bind(listener, &address, sizeof address) == 0);
  signal(SIGHUP, on_hangup);
  signal(SIGCHLD, SIG_IGN);
  require(listen(listener, 64) == 0);

  if (strcmp(mode, "poll") == 0) serve_by_poll(listener);
  if (strcmp(mode, "epoll") == 0) serve_by_epoll(listener, 0);
  if (strcmp(mode, "edge") == 0) serve_by_epoll(listener, EPOLLET);
  if (strcmp(mode, "shared") == 0) mmap(NULL, kPage, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_t thread;
  if (strcmp(mode, "pool") == 0) {
    queue_bell = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK);
    for (int worker = 0; worker < 2; ++worker) pthread_create(&thread, NULL, work, NULL);
  }
  for (;;) {
    const long fd = accept(listener, NULL, NULL);
    if (fd < 0) continue;
    if (strcmp(mode, "threads") == 0) {
      pthread_create(&thread, NULL, serve_client, (void*)fd);
      pthread_detach(thread);
    } else if (strcmp(mode, "pool") == 0) {
      queue[queued++ % kMostClients] = (int)fd;
      eventfd_write(queue_bell, 1);
    } else if (strcmp(mode, "fork") == 0) {
      if (fork() == 0) _exit(serve_client((void*)fd) != NULL);
      close((int)fd);
    } else {
      serve_client((void*)fd);
    }
  }
}
