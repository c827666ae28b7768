// Signals, clocks and timers.
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timex.h>
#include <sys/wait.h>

#include "tests/calls/cases.h"

static const uint64_t kNoSignals = 0;
static const uint64_t kUserSignal = 1 << (SIGUSR1 - 1);
static const struct itimerspec kInAMinute = {.it_value = {60, 0}};

static volatile int deliveries;
static void* volatile delivered_value;
static char* volatile handlers_frame;

static void on_signal(int number, siginfo_t* info, void* context) {
  ++deliveries;
  delivered_value = info->si_value.sival_ptr;
  handlers_frame = __builtin_frame_address(0);
}

static void handle(int number) {
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  CHECK(sigaction(number, &action, NULL) == 0);
  deliveries = 0;
  delivered_value = NULL;
}

// Repeats, in case the first signal arrives before the call that it should interrupt.
static void interrupt_every(long microseconds) {
  const struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  OK(setitimer, ITIMER_REAL, &timer, NULL);
}

CASE(rt_sigaction) {
  handle(SIGUSR1);
  DIRTY(uintptr_t[4], action);
  OK(rt_sigaction, SIGUSR1, NULL, action, 8L);
  CHECK(action[0] == (uintptr_t)on_signal);
  OK(rt_sigaction, SIGUSR2, action, NULL, 8L);
  note_call(SYS_rt_sigreturn);
  OK(kill, getpid(), SIGURG);
  OK(kill, getpid(), SIGUSR2);
  OK(tkill, gettid(), SIGUSR2);
  OK(tgkill, getpid(), gettid(), SIGUSR2);
  CHECK(deliveries == 3);
}

CASE(rt_sigqueueinfo) {
  siginfo_t info;
  dirty(&info, sizeof(info));
  memset(&info, 0, 48);
  info.si_signo = SIGUSR1;
  info.si_code = SI_QUEUE;
  info.si_value.sival_ptr = &info;
  handle(SIGUSR1);
  OK(rt_sigqueueinfo, getpid(), SIGUSR1, &info);
  CHECK(deliveries == 1 && delivered_value == &info);
  handle(SIGUSR1);
  OK(rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, &info);
  CHECK(deliveries == 1 && delivered_value == &info);
  handle(SIGUSR1);
  const int self = (int)OK(pidfd_open, getpid(), 0);
  OK(pidfd_send_signal, self, SIGUSR1, &info, 0);
  CHECK(deliveries == 1 && delivered_value == &info);
}

CASE(rt_sigsuspend) {
  DIRTY(uint64_t[2], sets);
  handle(SIGUSR1);
  OK(rt_sigprocmask, SIG_BLOCK, &kUserSignal, &sets[0], 8L);
  raise(SIGUSR1);
  OK(rt_sigpending, &sets[1], 8L);
  CHECK(deliveries == 0 && sets[0] == 0 && sets[1] == kUserSignal);
  IS(-EINTR, rt_sigsuspend, &kNoSignals, 8L);
  OK(rt_sigprocmask, SIG_SETMASK, &sets[0], &sets[1], 8L);
  CHECK(deliveries == 1 && sets[1] == kUserSignal);
}

CASE(rt_sigtimedwait) {
  DIRTY(siginfo_t, info);
  const struct timespec instant = {0, 0};
  OK(rt_sigprocmask, SIG_BLOCK, &kUserSignal, NULL, 8L);
  IS(-EAGAIN, rt_sigtimedwait, &kUserSignal, &info, &instant, 8L);
  CHECK(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = &info}) == 0);
  IS(SIGUSR1, rt_sigtimedwait, &kUserSignal, &info, NULL, 8L);
  CHECK(info.si_pid == getpid() && info.si_value.sival_ptr == &info);
}

CASE(signalfd) {
  DIRTY(struct signalfd_siginfo, info);
  OK(rt_sigprocmask, SIG_BLOCK, &kUserSignal, NULL, 8L);
  const int queue = (int)OK(signalfd4, -1, &kNoSignals, 8L, SFD_NONBLOCK);
  IS(queue, signalfd, queue, &kUserSignal, 8L);
  raise(SIGUSR1);
  IS(sizeof(info), read, queue, &info, sizeof(info));
  CHECK(info.ssi_signo == SIGUSR1 && info.ssi_pid == (uint32_t)getpid());
}

CASE(sigaltstack) {
  DIRTY(stack_t, stack);
  DIRTY(stack_t, old);
  char* base = stack.ss_sp = new_pages(16);
  stack.ss_size = 65536;
  stack.ss_flags = 0;
  OK(sigaltstack, &stack, NULL);
  handle(SIGUSR1);
  raise(SIGUSR1);
  CHECK(handlers_frame > base && handlers_frame < base + 65536);
  dirty(&stack, sizeof(stack));
  stack.ss_flags = SS_DISABLE;
  OK(sigaltstack, &stack, &old);
  CHECK(old.ss_sp == base);
}

CASE(interruptions) {
  const struct timespec minute = {60, 0};
  DIRTY(struct timespec[2], left);
  DIRTY(struct pollfd, entry);
  entry.fd = -1;
  handle(SIGALRM);
  interrupt_every(3000);
  IS(-EINTR, pause);
  IS(-EINTR, nanosleep, &minute, &left[0]);
  IS(-EINTR, clock_nanosleep, CLOCK_MONOTONIC, 0, &minute, &left[1]);
  IS(-EINTR, poll, &entry, 1, -1);
  interrupt_every(0);
  CHECK(left[0].tv_sec >= 50 && left[1].tv_sec >= 50 && entry.revents == 0);
  SAME(left);
}

// A stop makes the kernel resume the call through restart_syscall, with the first call's buffers.
ONCE(restart_syscall) {
  int ends[2];
  int status = 0;
  CHECK(pipe(ends) == 0);
  note_call(SYS_restart_syscall);
  const pid_t child = fork();
  if (child == 0) {
    DIRTY(struct pollfd, entry);
    entry.fd = ends[0];
    entry.events = POLLIN;
    IS(1, poll, &entry, 1, 20000);
    _exit(entry.revents == POLLIN ? 0 : 1);
  }
  usleep(50000);
  CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
  CHECK(kill(child, SIGCONT) == 0);
  usleep(50000);
  CHECK(write(ends[1], "x", 1) == 1);
  reap(child);
}

CASE(clock_gettime) {
  DIRTY(time_t, seconds);
  DIRTY(struct timeval, micro);
  DIRTY(struct timezone, zone);
  DIRTY(struct timespec[2], nano);
  const long now = OK(time, &seconds);
  OK(gettimeofday, &micro, &zone);
  OK(clock_gettime, CLOCK_REALTIME, &nano[0]);
  OK(clock_getres, CLOCK_REALTIME, &nano[1]);
  CHECK(seconds == now && micro.tv_sec >= now && nano[0].tv_sec >= micro.tv_sec);
  SAME(micro);
  SAME(zone);
  SAME(nano);
  IS(0, clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &nano[0]);
}

// Every argument is invalid or only asks, so the machine's clock stays as it is.
CASE(clock_settime) {
  const struct timeval invalid = {-1, -1};
  const struct timespec zero = {0, 0};
  IS(-EINVAL, settimeofday, &invalid, NULL);
  IS(-EINVAL, clock_settime, CLOCK_MONOTONIC, &zero);
  DIRTY(struct timex[2], tuning);
  tuning[0].modes = tuning[1].modes = 0;
  OK(adjtimex, &tuning[0]);
  OK(clock_adjtime, CLOCK_REALTIME, &tuning[1]);
  CHECK(tuning[0].tick == tuning[1].tick);
  SAME(tuning[0].tai);
  SAME(tuning[1].time);
}

CASE(setitimer) {
  const struct itimerval minute = {.it_value = {60, 0}};
  DIRTY(struct itimerval[2], left);
  OK(alarm, 40);
  OK(setitimer, ITIMER_REAL, &minute, &left[0]);
  OK(getitimer, ITIMER_REAL, &left[1]);
  CHECK(left[0].it_value.tv_sec <= 40 && left[1].it_value.tv_sec > 40);
  SAME(left);
}

CASE(timer_create) {
  DIRTY(struct sigevent, event);
  DIRTY(int, timer);
  DIRTY(struct itimerspec[2], left);
  const struct itimerspec at_once = {.it_value = {0, 1}};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGUSR1;
  event.sigev_value.sival_ptr = &event;
  handle(SIGUSR1);
  OK(rt_sigprocmask, SIG_BLOCK, &kUserSignal, NULL, 8L);
  OK(timer_create, CLOCK_MONOTONIC, &event, &timer);
  OK(timer_settime, timer, 0, &kInAMinute, NULL);
  OK(timer_gettime, timer, &left[0]);
  OK(timer_settime, timer, 0, &at_once, &left[1]);
  IS(-EINTR, rt_sigsuspend, &kNoSignals, 8L);
  CHECK(delivered_value == &event && left[0].it_value.tv_sec > 40);
  SAME(left);
  IS(0, timer_getoverrun, timer);
  IS(0, timer_delete, timer);
}

CASE(timerfd) {
  DIRTY(struct itimerspec[2], left);
  const int timer = (int)OK(timerfd_create, CLOCK_MONOTONIC, 0);
  OK(timerfd_settime, timer, 0, &kInAMinute, &left[0]);
  OK(timerfd_gettime, timer, &left[1]);
  CHECK(left[0].it_value.tv_sec == 0 && left[1].it_value.tv_sec > 40);
  SAME(left);
}
