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

void pass_on(Run& run, const siginfo_t& signal) {
  // The terminal signals the whole group, except that a hangup goes to the session's leader alone.
  if (signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM)
    return;
  const bool has_sender = signal.si_code == SI_USER || signal.si_code == SI_QUEUE;
  if (has_sender && (signal.si_pid == getpid() || run.monitors(signal.si_pid))) return;
  if (!run.outcome().first_status) return run.relay.forward(signal, run.first_process());
  for (const pid_t pid : run.processes()) kill(pid, signal.si_signo);
}

void update_front(Run& run, Front& front) {
  while (const std::optional<siginfo_t> signal = front.take_signal()) pass_on(run, *signal);
  const Outcome outcome = run.outcome();
  // If nothing is left to monitor, the front waits until the report has been written.
  if (!outcome.first_status || run.processes().empty()) return;
  const std::optional<int> own = own_status(outcome);
  front.release(own ? W_EXITCODE(*own, 0) : *outcome.first_status);
}

}  // namespace

std::optional<int> own_status(const Outcome& outcome) {
  if (outcome.diverged || outcome.stalled) return kExitDiverged;
  if (outcome.failure || !outcome.first_status) return outcome.failure.value_or(kExitFailure);
  return std::nullopt;
}

void run_program(Run& run, const Command& command, std::optional<Front>& front) {
  sigset_t all;
  sigset_t inherited;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited);
  // Tasks change tracers, and Yama lets us seize only our descendants.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::function<void()> start = launch(run, command, inherited);
  // The leader stays in the front's process group. The monitor must survive what that group gets.
  if (front) setsid();

  struct sigaction children {};
  children.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &children, nullptr);
  close_inherited_descriptors();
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

  sigdelset(&all, kTracerSignal);
  while (!run.processes().empty()) {
    siginfo_t signal{};
    if (sigwaitinfo(&all, &signal) < 0) continue;
    const bool is_news = signal.si_signo == kNews;
    if (!is_news || (signal.si_code == SI_USER && !front)) pass_on(run, signal);
    if (!is_news) continue;
    reap_orphans();
    const int stop = stopped_by->exchange(0);
    if (!front) {
      if (stop != 0) take_default_action(stop);
    } else if (!front->is_released()) {
      if (stop != 0) front->stop(stop);
      update_front(run, *front);
    }
  }
  reap_orphans();
}

}  // namespace mvee
