// Signals that a program causes itself, and those from its timers and children.
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

static volatile sig_atomic_t deliveries;
static siginfo_t last_info;
static int channel[2];

typedef void handler_function(int, siginfo_t*, void*);

static void record(int number, siginfo_t* info, void* context) {
  last_info = *info;
  ++deliveries;
}

static void handle(int number, handler_function* handler, int flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  CHECK(sigaction(number, &action, NULL) == 0);
}

static sigset_t set_of(int number) {
  sigset_t set;
  sigemptyset(&set);
  if (number != 0) sigaddset(&set, number);
  return set;
}

static void block(int number) {
  const sigset_t set = set_of(number);
  CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
}

static int is_blocked(int number) {
  sigset_t set;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &set) == 0);
  return sigismember(&set, number);
}

// The timer repeats, so no scenario depends on where its first tick falls. Zero stops it.
static void tick_every(int milliseconds) {
  const struct timeval period = {.tv_usec = milliseconds * 1000};
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
}

static void signal_self(void) {
  handle(SIGUSR1, record, 0);
  CHECK(kill(getpid(), SIGUSR1) == 0);
  CHECK(deliveries == 1 && last_info.si_code == SI_USER && last_info.si_pid == getpid());
  CHECK(raise(SIGUSR1) == 0);
  CHECK(deliveries == 2 && last_info.si_code == SI_TKILL && last_info.si_pid == getpid());
  CHECK(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = &last_info}) == 0);
  CHECK(deliveries == 3 && last_info.si_value.sival_ptr == &last_info);
}

static void queue_for_parent(void) {
  for (int value = 0; value < 3; ++value) {
    CHECK(sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_ptr = (void*)(intptr_t)value}) == 0);
  }
}

static void suspend(void) {
  const sigset_t none = set_of(0);
  handle(SIGRTMIN, record, 0);
  block(SIGRTMIN);
  const pid_t child = start_child(queue_for_parent);
  for (int value = 0; value < 3; ++value) {
    CHECK_FAILS(sigsuspend(&none), EINTR);
    CHECK(deliveries == value + 1 && is_blocked(SIGRTMIN));
    CHECK(last_info.si_pid == child && last_info.si_value.sival_int == value);
    require_equal_in_variants(&last_info, sizeof last_info);
  }
  CHECK(status_of(child) == 0);
}

static void exit_with_7(void) { _exit(7); }

static void learn_of_child(void) {
  const sigset_t none = set_of(0);
  handle(SIGCHLD, record, 0);
  block(SIGCHLD);
  const pid_t child = start_child(exit_with_7);
  CHECK_FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
  CHECK(last_info.si_pid == child && last_info.si_code == CLD_EXITED && last_info.si_status == 7);
  require_equal_in_variants(&last_info, sizeof last_info);
  CHECK(status_of(child) == W_EXITCODE(7, 0) && deliveries == 1 && is_blocked(SIGCHLD));
}

static void accept_pending(void) {
  const sigset_t wanted = set_of(SIGUSR1);
  sigset_t pending;
  siginfo_t info;
  block(SIGUSR1);
  CHECK(raise(SIGUSR1) == 0);
  CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
  CHECK(sigwaitinfo(&wanted, &info) == SIGUSR1 && info.si_pid == getpid());
  CHECK_FAILS(sigtimedwait(&wanted, &info, &(struct timespec){0}), EAGAIN);
}

static void interrupt_read(void) {
  char byte;
  CHECK(pipe(channel) == 0);
  handle(SIGALRM, record, 0);
  tick_every(10);
  CHECK_FAILS(read(channel[0], &byte, 1), EINTR);
  CHECK(deliveries > 0);
}

static void write_on_third_tick(int number, siginfo_t* info, void* context) {
  if (++deliveries == 3) CHECK(write(channel[1], "x", 1) == 1);
}

static void restart_read(void) {
  char byte = 0;
  CHECK(pipe(channel) == 0);
  handle(SIGALRM, write_on_third_tick, SA_RESTART);
  tick_every(10);
  CHECK(read(channel[0], &byte, 1) == 1 && byte == 'x');
}

static void interrupt_sleep(void) {
  struct timespec left = {0};
  handle(SIGALRM, record, SA_RESTART);
  tick_every(10);
  CHECK_FAILS(nanosleep(&(struct timespec){.tv_sec = 1000}, &left), EINTR);
  tick_every(0);
  CHECK(left.tv_sec > 900);
  require_equal_in_variants(&left, sizeof left);
}

// A tracee is woken even by a signal that it ignores; the program must not notice.
static void sleep_through_ignored(void) {
  signal(SIGALRM, SIG_IGN);
  tick_every(10);
  CHECK(nanosleep(&(struct timespec){.tv_nsec = 40000000}, NULL) == 0);
  CHECK(poll(NULL, 0, 40) == 0);
}

// Every variant must take each tick between the same two calls.
static void tick_during_calls(void) {
  const int sink = open("/dev/null", O_WRONLY);
  handle(SIGALRM, record, SA_RESTART);
  tick_every(5);
  for (int seen = 0; seen < 20; seen = deliveries) {
    CHECK(write(sink, &seen, sizeof seen) == sizeof seen);
  }
}

static void spin_until_signal(void) {
  handle(SIGALRM, record, 0);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL) == 0);
  while (!deliveries) {
  }
  puts("woken");
}

static long write_to_closed_pipe(void) {
  CHECK(pipe(channel) == 0 && close(channel[0]) == 0);
  return write(channel[1], "x", 1);
}

static void survive_broken_pipe(void) {
  handle(SIGPIPE, record, 0);
  CHECK_FAILS(write_to_closed_pipe(), EPIPE);
  CHECK(deliveries == 1);
  signal(SIGPIPE, SIG_IGN);
  CHECK_FAILS(write_to_closed_pipe(), EPIPE);
}

static void die_of_broken_pipe(void) { write_to_closed_pipe(); }

static volatile char* forbidden_page(void) {
  return mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void allow_access(int number, siginfo_t* info, void* context) {
  record(number, info, context);
  CHECK(mprotect(info->si_addr, 4096, PROT_READ | PROT_WRITE) == 0);
}

static void repair_fault(void) {
  handle(SIGSEGV, allow_access, 0);
  // The monitor traps rdtsc with SIGSEGV, and the kernel resets a handler that is blocked then.
  const sigset_t fault = set_of(SIGSEGV);
  block(SIGSEGV);
  CHECK(read_counter() != 0 && is_blocked(SIGSEGV));
  CHECK(sigprocmask(SIG_UNBLOCK, &fault, NULL) == 0);

  volatile char* const page = forbidden_page();
  *page = 5;
  CHECK(*page == 5 && deliveries == 1 && last_info.si_addr == page);
}

static sigjmp_buf escape;
static char alternate_stack[1 << 16];

static void escape_from_alternate_stack(int number, siginfo_t* info, void* context) {
  CHECK((uintptr_t)&number - (uintptr_t)alternate_stack < sizeof alternate_stack);
  siglongjmp(escape, 1);
}

static void escape_fault(void) {
  const stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack};
  CHECK(sigaltstack(&stack, NULL) == 0);
  handle(SIGSEGV, escape_from_alternate_stack, SA_ONSTACK);
  if (sigsetjmp(escape, 1) == 0) CHECK(*forbidden_page() && 0);
  CHECK(!is_blocked(SIGSEGV));
}

static void die_of_fault(void) { *forbidden_page() = 1; }

static void count_into_channel(void) {
  for (int counter = 0;; ++counter) {
    CHECK(write(channel[1], &counter, sizeof counter) == sizeof counter);
    usleep(1000);
  }
}

static void stop_and_continue_child(void) {
  int status = 0;
  int counters[1 << 14];
  CHECK(pipe(channel) == 0);
  struct pollfd output = {.fd = channel[0], .events = POLLIN};
  const pid_t child = start_child(count_into_channel);
  CHECK(poll(&output, 1, -1) == 1);

  CHECK(kill(child, SIGTSTP) == 0 && waitpid(child, &status, WUNTRACED) == child);
  CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTSTP);
  CHECK(read(channel[0], counters, sizeof counters) > 0);
  CHECK(poll(&output, 1, 30) == 0);

  CHECK(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child);
  CHECK(WIFCONTINUED(status) && poll(&output, 1, -1) == 1);
  CHECK(kill(child, SIGTERM) == 0 && status_of(child) == SIGTERM);
}

static void pester_parent(void) {
  while (kill(getppid(), SIGWINCH) == 0) usleep(5000);
}

// The signals come more often than the timeouts pass.
static void time_out_despite_ignored_signals(void) {
  const int events = epoll_create1(0);
  struct epoll_event event;
  for (int call = 0; call < kWarmUpCalls; ++call) CHECK(epoll_wait(events, &event, 1, 0) == 0);
  const pid_t child = start_child(pester_parent);
  sigset_t none;
  sigemptyset(&none);
  CHECK(epoll_wait(events, &event, 1, 100) == 0);
  CHECK_FAILS(sigtimedwait(&none, NULL, &(struct timespec){0, 100000000}), EAGAIN);
  kill(child, SIGKILL);
  status_of(child);
}

enum { kLongMessage = 1 << 20 };
static unsigned char long_message[kLongMessage];
static int long_ends[2];

static void read_long_messages(void) {
  static unsigned char part[1 << 16];
  size_t total = 0;
  CHECK(close(long_ends[0]) == 0);
  for (ssize_t size; (size = read(long_ends[1], part, sizeof part)) > 0; total += size) {
    for (ssize_t at = 0; at < size; ++at)
      CHECK(part[at] == long_message[(total + at) % kLongMessage]);
    CHECK(kill(getppid(), SIGWINCH) == 0);
  }
}

static void send_in_every_way(size_t size) {
  struct iovec parts[] = {
      {long_message, size / 4}, {NULL, 0}, {long_message + size / 4, size - size / 4}};
  CHECK(write(long_ends[0], long_message, size) == (ssize_t)size);
  CHECK(writev(long_ends[0], parts, 3) == (ssize_t)size);
  CHECK(send(long_ends[0], long_message, size, MSG_NOSIGNAL) == (ssize_t)size);
  CHECK(sendmsg(long_ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0) ==
        (ssize_t)size);
}

static void write_whole_despite_ignored_signals(void) {
  for (size_t at = 0; at < kLongMessage; ++at) long_message[at] = at % 251;
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, long_ends) == 0);
  const pid_t child = start_child(read_long_messages);
  for (int call = 0; call < kWarmUpCalls; ++call) send_in_every_way(0);
  send_in_every_way(kLongMessage);
  CHECK(close(long_ends[0]) == 0 && status_of(child) == 0);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"self", signal_self},
      {"sigsuspend", suspend},
      {"sigchld", learn_of_child},
      {"sigwait", accept_pending},
      {"eintr", interrupt_read},
      {"restart", restart_read},
      {"interrupted_sleep", interrupt_sleep},
      {"long_writes", write_whole_despite_ignored_signals},
      {"ignored", sleep_through_ignored},
      {"pestered", time_out_despite_ignored_signals},
      {"ticks", tick_during_calls},
      {"spin", spin_until_signal},
      {"epipe", survive_broken_pipe},
      {"repaired_fault", repair_fault},
      {"alternate_stack", escape_fault},
      {"job_control", stop_and_continue_child},
      {"fatal_sigpipe", die_of_broken_pipe},
      {"fatal_fault", die_of_fault},
      {"abort", abort},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
