// Calls that are under way when the main thread passes a checkpoint. Most scenarios then diverge
// once. Each exits with 0 if nothing is lost or done twice.
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>

#include "tests/programs/scenario.h"

enum { kFew = 8, kMany = 64, kPatience = 20 };

static int items = kFew;
static int source;
static void (*take_one)(void);
static sem_t has_begun;

static void* take_all(void* unused) {
  for (int item = 0; item < items; ++item) {
    take_one();
    if (item == 0) sem_post(&has_begun);
  }
  return unused;
}

__attribute__((noinline)) void pass(void) { asm volatile(""); }

static void diverge_once(void) {
  const void* const address = &source;
  if (mkdir("diverged", 0700) == 0) require_equal_in_variants(&address, sizeof address);
}

static void diverge_during(void (*take)(void)) {
  take_one = take;
  const pthread_t taker = start_thread(take_all, NULL);
  CHECK(sem_wait(&has_begun) == 0);
  // Gives the taker's call time to end, but gives the taker no turn.
  for (volatile int step = 0; step < 5000000; ++step) continue;
  pass();
  diverge_once();
  CHECK(pthread_timedjoin_np(taker, NULL, &(struct timespec){time(NULL) + kPatience}) == 0);
}

static void take_connection(void) {
  struct sockaddr_un peer;
  CHECK(accept(source, &peer, &(socklen_t){sizeof peer}) >= 0);
}

static void connections(void) {
  const struct sockaddr_un address = {AF_UNIX, "socket"};
  source = socket(AF_UNIX, SOCK_STREAM, 0);
  CHECK(bind(source, &address, sizeof address) == 0 && listen(source, kFew) == 0);
  for (int item = 0; item < items; ++item) {
    CHECK(connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, sizeof address) == 0);
  }
  diverge_during(take_connection);
}

static void take_count(void) { CHECK(eventfd_read(source, &(eventfd_t){0}) == 0); }

static void counts(void) {
  source = eventfd(kFew, EFD_SEMAPHORE);
  diverge_during(take_count);
}

static void take_byte(void) { CHECK(read(source, &(char){0}, 1) == 1); }

static void bytes(void) {
  int ends[2];
  CHECK(pipe(ends) == 0 && write(ends[1], &(char[kFew]){0}, kFew) == kFew);
  source = ends[0];
  diverge_during(take_byte);
}

static void take_event(void) { CHECK(epoll_wait(source, &(struct epoll_event){0}, 1, -1) == 1); }

// There are more of them than a checkpoint gives turns.
static void one_shot_events(void) {
  items = kMany;
  source = epoll_create1(0);
  for (int item = 0; item < items; ++item) {
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT};
    CHECK(epoll_ctl(source, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
  }
  diverge_during(take_event);
}

// The connection is being served at the checkpoint, and the rollback finds it closed.
static void fired_watch(void) {
  int ends[2];
  struct epoll_event event = {EPOLLIN | EPOLLONESHOT};
  source = epoll_create1(0);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "x", 1) == 1);
  CHECK(epoll_ctl(source, EPOLL_CTL_ADD, ends[0], &event) == 0);
  take_event();
  const int others[] = {eventfd(1, 0), eventfd(1, 0)};
  CHECK(epoll_ctl(source, EPOLL_CTL_ADD, others[0], &event) == 0);
  CHECK(epoll_ctl(source, EPOLL_CTL_ADD, others[1], &(struct epoll_event){EPOLLIN | EPOLLET}) == 0);
  pass();
  struct epoll_event events[3];
  CHECK(epoll_wait(source, events, 3, 0) == 2);
  CHECK(epoll_ctl(source, EPOLL_CTL_MOD, ends[0], &event) == 0);
  take_event();
  CHECK(close(ends[0]) == 0);
  diverge_once();
}

static char reply[1 << 20];

static void* send_reply(void* unused) {
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(send(source, reply, 0, 0) == 0);
  return (void*)send(source, reply, sizeof reply, MSG_NOSIGNAL);
}

// The client gets the reply whole, or if the rollback comes in the middle, no byte of it twice.
static void reply_across_checkpoint(int diverges_midway) {
  const struct sockaddr_un address = {AF_UNIX, "socket"};
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  CHECK(bind(listener, &address, sizeof address) == 0 && listen(listener, 1) == 0);
  if (fork() == 0) {
    const int client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(client, &address, sizeof address) == 0);
    while (access("passed", F_OK) != 0) usleep(1000);
    size_t total = 0;
    for (ssize_t size; (size = read(client, reply, sizeof reply)) > 0;) total += size;
    _exit(diverges_midway ? total > sizeof reply : total != sizeof reply);
  }
  source = accept(listener, NULL, NULL);
  const pthread_t sender = start_thread(send_reply, NULL);
  for (int queued = 0; queued == 0; usleep(1000)) CHECK(ioctl(source, TIOCOUTQ, &queued) == 0);
  pass();
  usleep(20000);
  if (diverges_midway) diverge_once();
  mkdir("passed", 0700);
  const int was_whole = result_of(sender) == (void*)sizeof reply;
  close(source);
  int status = 0;
  CHECK(wait(&status) > 0 && status == 0 && was_whole != diverges_midway);
}

static void whole_reply(void) { reply_across_checkpoint(0); }
static void broken_reply(void) { reply_across_checkpoint(1); }

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"connections", connections},
      {"counts", counts},
      {"bytes", bytes},
      {"one_shot_events", one_shot_events},
      {"fired_watch", fired_watch},
      {"whole_reply", whole_reply},
      {"broken_reply", broken_reply},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
