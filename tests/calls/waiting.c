// Waiting for descriptors and futexes.
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "tests/calls/cases.h"

static const uint64_t kNoSignals = 0;
static const struct timespec kInstant = {0, 1};

static void make_readable_pipe(int ends[2]) {
  CHECK(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
}

static void fill_entries(struct pollfd entries[3], const int ends[2]) {
  dirty(entries, 3 * sizeof(*entries));
  entries[0].fd = ends[0];
  entries[1].fd = -1;
  entries[2].fd = ends[1];
  entries[0].events = entries[2].events = POLLIN;
}

CASE(poll) {
  int ends[2];
  struct pollfd entries[3];
  make_readable_pipe(ends);
  fill_entries(entries, ends);
  IS(1, poll, entries, 3, -1);
  CHECK(entries[0].revents == POLLIN && entries[1].revents == 0 && entries[2].revents == 0);
  IS(-EINVAL, poll, entries, -1, 0);
  fill_entries(entries, ends);
  struct timespec timeout = {9, 0};
  IS(1, ppoll, entries, 3, &timeout, &kNoSignals, 8L);
  CHECK(entries[0].revents == POLLIN && entries[2].revents == 0);
  SAME(timeout);
}

// Everything from bit `ends[1] + 1` on stays dirty.
static void fill_set(fd_set* set, const int ends[2]) {
  dirty(set, sizeof(*set));
  for (int i = 0; i < ends[0]; ++i) FD_CLR(i, set);
  FD_SET(ends[0], set);
  FD_SET(ends[1], set);
}

CASE(select) {
  int ends[2];
  fd_set sets[3];
  make_readable_pipe(ends);
  for (int i = 0; i < 3; ++i) fill_set(&sets[i], ends);
  struct timeval timeout = {9, 0};
  IS(2, select, ends[1] + 1, &sets[0], &sets[1], &sets[2], &timeout);
  CHECK(!FD_ISSET(ends[1], &sets[0]) && !FD_ISSET(ends[0], &sets[1]) &&
        !FD_ISSET(ends[0], &sets[2]));
  CHECK(is_dirty((char*)&sets[0] + 8, sizeof(fd_set) - 8));
  SAME(timeout);
  fill_set(&sets[0], ends);
  const struct {
    const void* mask;
    size_t size;
  } mask = {&kNoSignals, 8};
  struct timespec precise = {9, 0};
  IS(1, pselect6, ends[1] + 1, &sets[0], NULL, NULL, &precise, &mask);
  CHECK(FD_ISSET(ends[0], &sets[0]) && !FD_ISSET(ends[1], &sets[0]));
  SAME(precise);
}

// The kernel stops at the end of the descriptor table, so programs get away with this.
CASE(select_beyond_the_set) {
  int ends[2];
  make_readable_pipe(ends);
  DIRTY(fd_set[4], sets);
  FD_ZERO(&sets[0]);
  FD_SET(ends[0], &sets[0]);
  IS(1, select, 4 * FD_SETSIZE, sets, NULL, NULL, NULL);
  CHECK(is_dirty(sets + 1, 3 * sizeof(fd_set)));
}

CASE(epoll) {
  int ends[2];
  make_readable_pipe(ends);
  OK(epoll_create, 1);
  const int set = (int)OK(epoll_create1, EPOLL_CLOEXEC);
  struct epoll_event event = {EPOLLIN, {.ptr = ends}};
  DIRTY(struct epoll_event[4], ready);
  OK(epoll_ctl, set, EPOLL_CTL_ADD, ends[0], &event);
  IS(1, epoll_wait, set, ready, 4, -1);
  IS(1, epoll_pwait, set, ready + 1, 3, -1, &kNoSignals, 8L);
  CHECK(ready[0].data.ptr == ends && ready[1].data.ptr == ends && ready[1].events == EPOLLIN);
  event.data.u64 = dirt();
  OK(epoll_ctl, set, EPOLL_CTL_MOD, ends[0], &event);
  IS(1, epoll_pwait2, set, ready + 2, 2, &kInstant, &kNoSignals, 8L);
  CHECK(ready[2].data.u64 == (uint64_t)dirt() && is_dirty(ready + 3, sizeof(*ready)));
  OK(epoll_ctl, set, EPOLL_CTL_DEL, ends[0]);
  IS(0, epoll_wait, set, ready, 4, 0);
}

CASE(futex) {
  int word = 1;
  int other = 0;
  for (int scope = 0; scope <= FUTEX_PRIVATE_FLAG; scope += FUTEX_PRIVATE_FLAG) {
    IS(-EAGAIN, futex, &word, FUTEX_WAIT | scope, 0, NULL);
    IS(-ETIMEDOUT, futex, &word, FUTEX_WAIT | scope, 1, &kInstant);
    IS(-ETIMEDOUT, futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME | scope, 1, &kInstant,
       dirt(), -1);
    IS(0, futex, &word, FUTEX_WAKE | scope, 1);
    IS(0, futex, &word, FUTEX_WAKE_BITSET | scope, 1, dirt(), dirt(), -1);
    IS(0, futex, &word, FUTEX_REQUEUE | scope, 1, 1, &other);
    IS(-EAGAIN, futex, &word, FUTEX_CMP_REQUEUE | scope, 1, 1, &other, 0);
  }
}

CASE(futex_wake_op) {
  int word = 0;
  int other = 2;
  IS(0, futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 1, &other,
     FUTEX_OP(FUTEX_OP_ADD, 3, FUTEX_OP_CMP_EQ, 0));
  CHECK(other == 5);
}

CASE(futex_priority_inheritance) {
  int lock = 0;
  int condition = 0;
  const int ways_to_lock[] = {FUTEX_LOCK_PI, FUTEX_TRYLOCK_PI, FUTEX_LOCK_PI2};
  for (int i = 0; i < 3; ++i) {
    IS(0, futex, &lock, ways_to_lock[i] | FUTEX_PRIVATE_FLAG, dirt(), NULL);
    CHECK(lock == gettid());
    IS(0, futex, &lock, FUTEX_UNLOCK_PI_PRIVATE);
    CHECK(lock == 0);
  }
  IS(-ETIMEDOUT, futex, &condition, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0, &kInstant, &lock);
  IS(0, futex, &condition, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 1, &lock, 0);
}

CASE(futex_waitv) {
  int words[2] = {0, 0};
  const int flags = FUTEX_32 | FUTEX_PRIVATE_FLAG;
  const struct futex_waitv waiters[] = {{0, (uintptr_t)&words[0], flags, 0},
                                        {0, (uintptr_t)&words[1], flags, 0}};
  IS(-ETIMEDOUT, futex_waitv, waiters, 2, 0, &kInstant, CLOCK_MONOTONIC);
  IS(-ETIMEDOUT, futex_wait, words, 0L, 1L, flags, &kInstant, CLOCK_MONOTONIC);
  IS(0, futex_wake, words, 1L, 1, flags);
  IS(0, futex_requeue, waiters, 0, 1, 1);
}
