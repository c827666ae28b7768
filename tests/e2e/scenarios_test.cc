// The self-checking programs of tests/programs/ behave as natively, by way of either monitor.
#include <sys/resource.h>

#include <csignal>

#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

using Scenario = testing::TestWithParam<std::tuple<std::string, std::string, Route>>;

TEST_P(Scenario, RunsAsNatively) {
  const auto& [name, which, route] = GetParam();
  const Invocation invocation = scenario(name, which, route);
  if (name == "confined") {
    if (const Outcome native = run(natively(invocation)); native.status == kUnsupported) {
      GTEST_SKIP() << native.err;
    }
  }
  expect_route(expect_as_native(invocation), route);
}

auto scenarios(const std::string& name, const Words& which) {
  return testing::Combine(testing::Values(name), testing::ValuesIn(which), all_routes());
}

INSTANTIATE_TEST_SUITE_P(Inputs, Scenario,
                         scenarios("inputs", {"rdtsc", "clocks", "usage", "random", "ids",
                                              "temporary_names", "own_maps"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(StaticInputs, Scenario,
                         scenarios("inputs_static",
                                   {"rdtsc", "clocks", "random", "temporary_names"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Processes, Scenario,
                         scenarios("processes",
                                   {"fork", "many_children", "vfork", "spawn", "failed_exec",
                                    "fexecve", "pipe", "kill", "ignored_children", "orphan"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Signals, Scenario,
                         scenarios("signals", {"self", "sigsuspend", "sigchld", "sigwait", "eintr",
                                               "restart", "interrupted_sleep", "ignored",
                                               "pestered", "long_writes", "ticks", "spin", "epipe",
                                               "repaired_fault", "alternate_stack", "job_control"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Awkward, Scenario,
                         scenarios("awkward", {"bad_pointers", "partly_mapped", "poll_leftovers",
                                               "close_range", "termios2", "pointer_to_itself",
                                               "truncated_exec"}),
                         ParameterName());

#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(AwkwardSites, Scenario,
                         scenarios("awkward",
                                   {"store_before_syscall", "jump_to_syscall", "gs_by_call"}),
                         ParameterName());
#endif

INSTANTIATE_TEST_SUITE_P(Loops, Scenario, scenarios("loops", {"all_sizes"}), ParameterName());

INSTANTIATE_TEST_SUITE_P(Locks, Scenario,
                         scenarios("locks",
                                   {"mutex", "inheriting_mutex", "adaptive_mutex", "robust_mutex",
                                    "condition", "barrier", "spin_lock", "race", "spin_on_word",
                                    "spin_on_clock", "timeouts", "raw_futexes"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Threads, Scenario,
                         scenarios("threads", {"join", "pipe", "fifo", "cancel", "pthread_kill",
                                               "kill", "setgid", "exit", "exec", "exec_from_main",
                                               "fork", "main_ends_first", "crash"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Blocked, Scenario,
                         scenarios("blocked", {"accept", "recvfrom", "recvmsg", "recvmmsg", "poll",
                                               "epoll_wait", "discard", "read_only"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Runtimes, Scenario,
                         scenarios("runtimes",
                                   {"atomics", "destructors", "openmp", "random_device"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Sharing, Scenario,
                         scenarios("sharing",
                                   {"anonymous", "dead_owner", "memfd", "file", "sysv",
                                    "calls_and_stores", "growth", "other_writer", "merging"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Timers, Scenario,
                         scenarios("timers",
                                   {"timer_signal", "timer_thread", "timerfd", "signalfd",
                                    "signalfd_pointer", "sigio", "profiler", "computation"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(GeneratedCode, Scenario,
                         scenarios("generated_code", {"writable", "two_views", "flipped"}),
                         ParameterName());

INSTANTIATE_TEST_SUITE_P(Confined, Scenario,
                         scenarios("confined", {"seccomp_errno", "seccomp_exec", "seccomp_trap",
                                                "seccomp_kill", "seccomp_threads", "namespaces",
                                                "pid_namespace", "chroot", "setuid"}),
                         ParameterName());

using EitherMonitor = testing::TestWithParam<Route>;

TEST_P(EitherMonitor, LetsTheProgramDieOfItsOwnSignal) {
  for (const auto& [which, number] :
       {std::pair{"fatal_sigpipe", SIGPIPE}, {"fatal_fault", SIGSEGV}, {"abort", SIGABRT}}) {
    const Outcome outcome =
        expect_as_native(scenario("signals", which, GetParam()), killed_by(number));
    EXPECT_EQ(outcome.report.result, "signalled") << which;
  }
}

TEST_P(EitherMonitor, DeliversSignalsAlikeToThreeVariants) {
  for (const char* which : {"sigsuspend", "restart", "ticks", "spin"}) {
    SCOPED_TRACE(which);
    expect_as_native(scenario("signals", which, GetParam(), {"-N", "3"}));
  }
}

TEST_P(EitherMonitor, AllocatesNothingForAnAbsurdLength) {
  Invocation invocation = scenario("awkward", "absurd_lengths", GetParam());
  invocation.prepare = [] {
    const rlimit half_the_lengths{512 << 20, 512 << 20};
    setrlimit(RLIMIT_DATA, &half_the_lengths);
  };
  expect_route(expect_as_native(invocation), GetParam());
}

// The instruction cannot be trapped, so with IP-MON on a clear refusal is right too.
TEST_P(EitherMonitor, RunsOrRefusesAProgramThatWritesGs) {
  if (!kHasIpmon) GTEST_SKIP() << "only x86-64 has gs";
  const Invocation invocation = scenario("awkward", "gs_by_instruction", GetParam());
  EXPECT_EQ(run(natively(invocation)).status, 0);
  const Outcome outcome = run(invocation);
  if (outcome.status == 0) return;
  EXPECT_NE(GetParam(), Route::Ptrace) << outcome;
  EXPECT_EQ(outcome.status, 125) << outcome;
  EXPECT_THAT(outcome.err, is_message_about("--ipmon"));
}

INSTANTIATE_TEST_SUITE_P(, EitherMonitor, all_routes(), ParameterName());

}  // namespace
}  // namespace mvee::test
