#include "ghumvee/cli/wrapper.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/own_process.h"
#include "ghumvee/image/object.h"
#include "ghumvee/lockstep/launch.h"

namespace mvee {
namespace {

// The tracers and the front call the main thread with this one. It is passed on only if it came by
// kill.
constexpr int kNews = SIGCHLD;

void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// An orphan that died before its parent comes to us, since we are the subreaper. Those that still
// have a tracer are left to it.
void reap_orphans() {
  for (;;) {
    siginfo_t child{};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD | __WALL) != 0 ||
        child.si_pid == 0) {
      return;
    }
    if (status_field(child.si_pid, "TracerPid", 10) != 0) return;
    waitpid(child.si_pid, nullptr, WNOHANG | __WALL);
  }
}

void pass_on(Run& run, Restarts& restarts, const siginfo_t& signal) {
  restarts.note_signal(signal.si_signo);
  // The terminal signals the whole group, except that a hangup goes to the session's leader alone.
  if (signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM)
    return;
  const bool has_sender = signal.si_code == SI_USER || signal.si_code == SI_QUEUE;
  if (has_sender && (signal.si_pid == getpid() || run.monitors(signal.si_pid))) return;
  if (!run.outcome().first_status) return run.relay.forward(signal, run.first_process());
  for (const pid_t pid : run.processes()) kill(pid, signal.si_signo);
}

// They are kept for a restart, but the front's caller may be waiting for their end.
void give_up_standard_pipes() {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status {};
    if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) != 0) continue;
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) dup2(null.get(), fd);
  }
}

void update_front(Run& run, Restarts& restarts, Front& front) {
  while (const std::optional<siginfo_t> signal = front.take_signal())
    pass_on(run, restarts, *signal);
  const Outcome outcome = run.outcome();
  // If nothing is left to monitor, the front waits until the report has been written.
  if (!outcome.first_status || run.processes().empty() || restarts.is_wanted()) return;
  if (restarts.are_possible()) give_up_standard_pipes();
  const std::optional<int> own = own_status(outcome);
  front.release(own ? W_EXITCODE(*own, 0) : *outcome.first_status);
}

void take_signal(Run& run, Restarts& restarts, std::optional<Front>& front,
                 std::atomic<int>& stopped_by, const timespec* timeout) {
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, kTracerSignal);
  siginfo_t signal{};
  if (sigtimedwait(&signals, &signal, timeout) < 0) return;
  const bool is_news = signal.si_signo == kNews;
  if (!is_news || (signal.si_code == SI_USER && !front)) pass_on(run, restarts, signal);
  if (!is_news) return;
  reap_orphans();
  // A process may have been started just as the others were killed.
  if (restarts.is_wanted()) {
    for (const pid_t pid : run.processes()) kill(pid, SIGKILL);
  }
  const int stop = stopped_by.exchange(0);
  if (!front) {
    if (stop != 0) take_default_action(stop);
  } else if (!front->is_released()) {
    if (stop != 0) front->stop(stop);
    update_front(run, restarts, *front);
  }
}

}  // namespace

std::optional<int> own_status(const Outcome& outcome) {
  if (outcome.diverged || outcome.stalled) return kExitDiverged;
  if (outcome.failure || !outcome.first_status) return outcome.failure.value_or(kExitFailure);
  return std::nullopt;
}

void run_program(Run& run, const Command& command, std::optional<Front>& front,
                 Supervisor& supervisor) {
  Restarts& restarts = supervisor.restarts();
  sigset_t all;
  sigset_t inherited;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited);
  // Tasks change tracers, and Yama lets us seize only our descendants.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Heritage heritage(run.settings, inherited);
  const std::function<void()> start = launch(run, command, heritage);
  // The leader stays in the front's process group. The monitor must survive what that group gets.
  if (front) setsid();

  struct sigaction children {};
  children.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &children, nullptr);
  if (!restarts.are_possible()) close_inherited_descriptors();
  raise_descriptor_limit();
  image::survive_truncated_files();

  const pthread_t self = pthread_self();
  const auto stopped_by = std::make_shared<std::atomic<int>>(0);
  run.on_process_end = [self] { pthread_kill(self, kNews); };
  run.on_job_stop = [self, stopped_by](int signal) {
    *stopped_by = signal;
    pthread_kill(self, kNews);
  };
  start();

  for (;;) {
    while (!run.processes().empty()) {
      const timespec until_next_round = run.patrol.make_round();
      take_signal(run, restarts, front, *stopped_by, &until_next_round);
    }
    reap_orphans();
    while (const std::optional<timespec> pause = restarts.remaining_pause()) {
      take_signal(run, restarts, front, *stopped_by, &*pause);
    }
    if (!supervisor.prepare_restart(run)) return;
    launch(run, command, heritage)();
  }
}

}  // namespace mvee
