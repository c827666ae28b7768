#include "ghumvee/lockstep/launch.h"

#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstring>
#include <future>

#include "ghumvee/arch/processor.h"
#include "ghumvee/handlers/builds.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/lockstep/serve.h"
#include "ghumvee/policy/filter.h"
#include "ghumvee/policy/names.h"
#include "ghumvee/tracee/time_stamps.h"

namespace mvee {
namespace {

// A variant before its exec. It runs in the monitor's memory, which saves copying that, and so it
// may use only raw system calls and what has been prepared here.
struct Child {
  bool is_leader = false;
  bool may_outlive_monitor = false;
  std::vector<sock_filter> filter;
  std::vector<char*> arguments;
  Command command;
  std::optional<Heritage> heritage;
  std::array<int, 2> go{};
  alignas(16) std::array<char, 4096> stack;
};

// Until the monitor writes to `go`, the child does nothing, and it gives up if the monitor does.
int become_variant(void* prepared) {
  Child& child = *static_cast<Child*>(prepared);
  raw_call(SYS_close, child.go[1]);
  // In a process group of their own, followers are out of the terminal's reach. A session would be
  // a scheduling group too, and a task can only yield to one in its own. But the kernel
  // hangs up on a stopped group that mvee's end leaves behind in its session.
  if (!child.is_leader) raw_call(child.may_outlive_monitor ? SYS_setsid : SYS_setpgid);
  // A follower that is woken then lets the monitor or the leader finish first, which saves
  // switches.
  const sched_param priority{};
  if (!child.is_leader && raw_call(SYS_sched_getscheduler) == SCHED_OTHER) {
    raw_call(SYS_sched_setscheduler, 0, SCHED_BATCH, &priority);
  }
  char byte = 0;
  if (raw_call(SYS_read, child.go[0], &byte, 1) != 1) return kExitFailure;
  // The path may be /dev/fd/N, so a follower keeps its descriptors until it has executed.
  if (!child.is_leader) raw_call(SYS_close_range, 0, UINT_MAX, CLOSE_RANGE_CLOEXEC);
  const Heritage& heritage = *child.heritage;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (heritage.actions[signal].handler != SignalAction::kIgnore) continue;
    raw_call(SYS_rt_sigaction, signal, &heritage.actions[signal], 0, sizeof(uint64_t));
  }
  raw_call(SYS_setrlimit, RLIMIT_NOFILE, &heritage.files);
  raw_call(SYS_rt_sigprocmask, SIG_SETMASK, &heritage.signal_mask, 0, sizeof(uint64_t));
  const sock_fprog program{static_cast<unsigned short>(child.filter.size()), child.filter.data()};
  if (raw_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) != 0 ||
      raw_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) !=
          0) {
    constexpr std::string_view kMessage =
        "mvee: cannot install a seccomp filter; see mvee doctor\n";
    if (child.is_leader) raw_call(SYS_write, STDERR_FILENO, kMessage.data(), kMessage.size());
    return kExitFailure;
  }
  return -static_cast<int>(
      raw_call(SYS_execve, child.command.path.c_str(), child.arguments.data(), environ));
}

pid_t start_child(const Run& run, unsigned variant, Child& child) {
  const Variant& own = run.variants[variant];
  child.is_leader = variant == 0 && run.origin == nullptr;
  child.may_outlive_monitor = run.observer.keeps_variants();
  child.filter = make_filter(run.settings.widest_level(), child.is_leader, own.runtime, own.key,
                             run.settings.demands_agents());
  for (std::string& argument : child.command.arguments) child.arguments.push_back(argument.data());
  child.arguments.push_back(nullptr);
  return check(
      clone(become_variant, child.stack.data() + child.stack.size(), CLONE_VM | SIGCHLD, &child),
      "start a variant");
}

// Followers execute on other cores while the leader does so on this one.
void spread_followers(Thread& first) {
  cpu_set_t elsewhere = first.run.cores.allowed();
  CPU_CLR(first.pinning->core, &elsewhere);
  for (unsigned variant = 1; variant < first.size(); ++variant) {
    sched_setaffinity(first.task(variant).tid(), sizeof elsewhere, &elsewhere);
  }
}

// Without `completes`, it returns as soon as the execve has begun.
void await_exec(Task& task, const Command& command, bool completes = true) {
  for (;;) {
    const Stop stop = task.wait();
    if (stop.kind == Stop::Kind::Exec) return;
    if (stop.kind == Stop::Kind::Call && task.registers.call_number() != SYS_execve) {
      const auto error = static_cast<int>(task.registers.arguments()[0]);
      throw Failure(fmt::format("cannot execute {}: {}", command.path, error_text(error)),
                    error == ENOENT ? kExitNotFound : kExitCannotExecute);
    }
    task.proceed(stop.signal.si_signo);
    if (!completes && stop.kind == Stop::Kind::Call) return;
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

std::shared_ptr<Process> describe_process(Run& run, const Command& command,
                                          const Heritage& heritage) {
  auto process = std::make_shared<Process>();
  process->path = command.path;
  process->is_first_program = true;
  process->actions = std::make_shared<SignalActions>(heritage.actions);
  process->pids.reserve(run.size());
  return process;
}

}  // namespace

Heritage::Heritage(const Settings& settings, const sigset_t& mask) : signal_mask(mask) {
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, nullptr, &actions[signal], sizeof(uint64_t));
  }
  check(getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  const std::string started = std::to_string(settings.daemon ? getppid() : getpid());
  for (const char* name : {"LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"}) {
    const char* value = getenv(name);
    if (value != nullptr && value == started) pid_variables.push_back(name);
  }
}

std::function<void()> launch(Run& run, const Command& command, const Heritage& heritage) {
  run.serve = serve;
  choose_builds(run, command);
  if (run.settings.demands_agents() && !run.settings.has_runtime()) {
    throw Failure(fmt::format(
        "--threads {} needs the patched C library, which scripts/runtime builds; there is no {}",
        name(run.settings.threads),
        run.settings.stand_ins.empty() ? "HOME to look for it in" : run.settings.stand_ins));
  }
  const bool traps_counter = forbid_time_stamps();
  if (!traps_counter && !kCanAlwaysTrapCounter) {
    run.observer.gap({"counter", command.path,
                      "this kernel lets each variant read the processor's counter by itself"},
                     false);
  } else if (!traps_counter) {
    throw Failure(fmt::format("cannot make rdtsc trap: {}. Is mvee itself running under mvee?",
                              error_text(errno)));
  }
  constexpr rlim_t kFewestDescriptors = 16;
  if (heritage.files.rlim_max < kFewestDescriptors) {
    throw Failure(fmt::format("the hard limit on open files is {}, and mvee needs at least {}",
                              heritage.files.rlim_max, kFewestDescriptors));
  }
  // Starting is all stops, so everything begins on one core.
  const cpu_set_t here = only_core(sched_getcpu());
  sched_setaffinity(0, sizeof here, &here);
  const std::shared_ptr<Process> process = describe_process(run, command, heritage);
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  const Descriptor wait_end(ends[0]);
  const auto go = std::make_shared<Descriptor>(ends[1]);
  // Never freed: if the start fails, they still run on it until they notice.
  auto* const children = new std::vector<Child>(run.size());
  for (unsigned variant = 0; variant < run.size(); ++variant) {
    Child& child = (*children)[variant];
    child.command = command;
    if (run.settings.variant_programs.contains(variant))
      child.command.path = run.variants[variant].build;
    child.heritage = heritage;
    child.go = ends;
    process->pids.push_back(start_child(run, variant, child));
  }
  // The program checks these for its own pid.
  for (const char* name : heritage.pid_variables) {
    setenv(name, std::to_string(process->pid()).c_str(), 1);
  }
  run.process_started(process->pid());
  uint64_t blocked = 0;
  std::memcpy(&blocked, &heritage.signal_mask, sizeof blocked);

  return [&run, children, process, go, blocked] {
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
      spread_followers(*thread);
      const std::string bytes(run.size(), 0);
      [[maybe_unused]] const ssize_t written = write(go->get(), bytes.data(), bytes.size());
      seized->set_value();
      serve(thread, [children, here = only_core(pinning.core)](Thread& first) {
        const Command& command = children->front().command;
        for (unsigned v = first.size(); v-- > 0;) await_exec(first.task(v), command, false);
        await_exec(first.leader(), command);
        first.run.observer.thread_started(first, nullptr);
        start_program(first, [&](const Descriptor&) {
          for (unsigned v = 1; v < first.size(); ++v) {
            await_exec(first.task(v), command);
            if (first.pinning) sched_setaffinity(first.task(v).tid(), sizeof here, &here);
          }
        });
      });
    });
    sched_setaffinity(0, sizeof(cpu_set_t), &run.cores.allowed());
    seized->get_future().get();
  };
}

}  // namespace mvee
