#include "ghumvee/lockstep/launch.h"

#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstring>
#include <future>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/lockstep/serve.h"
#include "ghumvee/policy/filter.h"
#include "ghumvee/tracee/time_stamps.h"

namespace mvee {
namespace {

// Until the monitor writes to `go`, the child does nothing, and it gives up if the monitor does.
[[noreturn]] void become_variant(const Run& run, unsigned variant, const Command& command,
                                 const sigset_t& signal_mask, int go) {
  const Variant& own = run.variants[variant];
  std::vector<sock_filter> filter =
      make_filter(run.settings.ipmon, variant == 0, own.runtime, own.key);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  std::vector<char*> arguments;
  arguments.reserve(command.arguments.size() + 1);
  for (const std::string& argument : command.arguments) {
    arguments.push_back(const_cast<char*>(argument.c_str()));
  }
  arguments.push_back(nullptr);

  // Out of the terminal's reach, followers get only the signals that the monitor injects.
  if (variant != 0) setsid();
  char byte = 0;
  if (read(go, &byte, 1) != 1) _exit(kExitFailure);
  // The path may be /dev/fd/N, so a follower keeps its descriptors until it has executed.
  if (variant != 0) close_range(0, UINT_MAX, CLOSE_RANGE_CLOEXEC);
  sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) !=
          0) {
    if (variant == 0) dprintf(STDERR_FILENO, "mvee: cannot install a seccomp filter: %m\n");
    _exit(kExitFailure);
  }
  execve(command.path.c_str(), arguments.data(), environ);
  _exit(errno);
}

void await_exec(Task& task, const Command& command) {
  for (;;) {
    const Stop stop = task.wait();
    if (stop.kind == Stop::Kind::Exec) return;
    if (stop.kind == Stop::Kind::Call && task.registers.call_number() != SYS_execve) {
      const auto error = static_cast<int>(task.registers.rdi);
      throw Failure(fmt::format("cannot execute {}: {}", command.path, error_text(error)),
                    error == ENOENT ? kExitNotFound : kExitCannotExecute);
    }
    task.proceed(stop.signal.si_signo);
  }
}

void seize_all(const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) {
    if (const int error = Task::seize(pid)) {
      throw Failure(fmt::format(
          "cannot trace the program: ptrace: {}. It may be forbidden by kernel.yama.ptrace_scope "
          "or a container's seccomp profile, or mvee may itself be traced",
          error_text(error)));
    }
  }
}

std::shared_ptr<Process> describe_process(Run& run, const Command& command) {
  auto process = std::make_shared<Process>();
  process->path = command.path;
  process->is_first_program = true;
  process->actions = std::make_shared<SignalActions>();
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, nullptr, &(*process->actions)[signal], sizeof(uint64_t));
  }
  // Starting is all stops, so everything begins on one core.
  const cpu_set_t here = only_core(sched_getcpu());
  sched_setaffinity(0, sizeof here, &here);
  process->pids.reserve(run.size());
  return process;
}

}  // namespace

std::function<void()> launch(Run& run, const Command& command, const sigset_t& signal_mask) {
  run.serve = serve;
  if (!forbid_time_stamps()) throw Failure("cannot make rdtsc trap: " + error_text(errno));
  const std::shared_ptr<Process> process = describe_process(run, command);
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  const Descriptor wait_end(ends[0]);
  const auto go = std::make_shared<Descriptor>(ends[1]);
  for (unsigned variant = 0; variant < run.size(); ++variant) {
    const pid_t pid = check(fork(), "start a variant");
    if (pid == 0) {
      *go = {};
      become_variant(run, variant, command, signal_mask, wait_end.get());
    }
    process->pids.push_back(pid);
  }
  run.process_started(process->pid());
  uint64_t blocked = 0;
  std::memcpy(&blocked, &signal_mask, sizeof blocked);

  return [&run, command, process, go, blocked] {
    // RLIMIT_FSIZE may refuse the group's block, which the caller has made harmless by now.
    process->group = std::make_shared<Group>(run);
    const Pinning pinning{sched_getcpu(), run.cores.allowed()};
    auto seized = std::make_shared<std::promise<void>>();
    start_tracer(run, [=, &run](Station& station) {
      try {
        seize_all(process->pids);
      } catch (const Failure&) {
        return seized->set_exception(std::current_exception());
      }
      const auto thread =
          std::make_shared<Thread>(run, process, run.take_seat(), station, process->pids);
      thread->blocked_signals = blocked;
      thread->pinning = pinning;
      process->threads.insert(thread.get());
      process->group->join(*thread);
      const std::string bytes(run.size(), 0);
      [[maybe_unused]] const ssize_t written = write(go->get(), bytes.data(), bytes.size());
      seized->set_value();
      serve(thread, [command](Thread& first) {
        await_exec(first.leader(), command);
        first.run.observer.thread_started(first, nullptr);
        start_program(first, [&](const Descriptor&) {
          for (unsigned v = 1; v < first.size(); ++v) await_exec(first.task(v), command);
        });
      });
    });
    sched_setaffinity(0, sizeof(cpu_set_t), &run.cores.allowed());
    seized->get_future().get();
  };
}

}  // namespace mvee
