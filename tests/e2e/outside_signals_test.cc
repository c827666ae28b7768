// Signals from whoever started mvee, and from the terminal, reach the program once.
#include <fcntl.h>

#include <csignal>

#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

// Every test here holds natively too, which shows that it asks for the right thing.
class OutsideSignal : public testing::TestWithParam<std::string> {
 protected:
  static Invocation invocation_of(const Words& command) {
    if (GetParam() == "native") return {.command = command};
    if (GetParam() == "daemon") return {.command = command, .mvee = Words{"--daemon"}};
    return {.command = command, .mvee = Words{"--ipmon", GetParam()}};
  }

  // The "signals" scenario of inherited.c ends at SIGRTMAX, having printed any that came twice.
  static void expect_no_further_signal(Process& process) {
    kill(process.pid(), SIGRTMAX);
    const Outcome outcome = process.finish();
    EXPECT_EQ(outcome.out, std::to_string(SIGRTMAX) + '\n');
    EXPECT_EQ(outcome.status, 0) << outcome;
  }

  void expect_each_signal_once(bool to_group) {
    Process process(scratch, invocation_of({program("inherited"), "signals"}));
    ASSERT_EQ(process.read_line(), "ready");
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGTSTP,
                             SIGCONT, SIGWINCH, SIGRTMIN, SIGRTMIN, SIGRTMIN + 1}) {
      kill(to_group ? -process.pid() : process.pid(), number);
      ASSERT_EQ(process.read_line(), std::to_string(number));
    }
    expect_no_further_signal(process);
  }

  static void expect_echo(Process& process) {
    process.send("line\n");
    EXPECT_EQ(process.read_line(), "line");
  }

  Scratch scratch;
};

TEST_P(OutsideSignal, SentToTheProcessArrivesOnce) { expect_each_signal_once(false); }

TEST_P(OutsideSignal, SentToTheGroupArrivesOnce) { expect_each_signal_once(true); }

TEST_P(OutsideSignal, FromTheTerminalArrivesOnce) {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  Invocation invocation = invocation_of({program("inherited"), "terminal"});
  invocation.prepare = [name = std::string(ptsname(terminal.get()))] {
    setsid();
    dup2(open(name.c_str(), O_RDWR | O_CLOEXEC), STDIN_FILENO);
  };
  Process process(scratch, invocation);
  ASSERT_EQ(write(terminal.get(), "typed\n", 6), 6);
  ASSERT_EQ(process.read_line(), "ready");
  ASSERT_EQ(write(terminal.get(), "\x03", 1), 1);
  EXPECT_EQ(process.read_line(), std::to_string(SIGINT));
  expect_no_further_signal(process);
}

TEST_P(OutsideSignal, ThatIsNotHandledKills) {
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGRTMIN}) {
    Process process(scratch, invocation_of({"cat"}));
    expect_echo(process);
    kill(process.pid(), number);
    process.await_exit();
    const Outcome outcome = process.finish();
    EXPECT_EQ(outcome.status, killed_by(number));
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(outcome.report.result, GetParam() == "native" ? "" : "signalled");
  }
}

TEST_P(OutsideSignal, StopsAndContinuesTheJob) {
  Process process(scratch, invocation_of({"cat"}));
  for (const pid_t target : {-process.pid(), process.pid(), -process.pid()}) {
    expect_echo(process);
    kill(target, SIGTSTP);
    EXPECT_EQ(process.await_stop(), SIGTSTP);
    kill(target, SIGCONT);
  }
  expect_echo(process);
  EXPECT_EQ(process.finish().status, 0);
}

TEST_P(OutsideSignal, ContinuesAProgramThatStoppedItself) {
  Process process(scratch, invocation_of({"sh", "-c", "kill -STOP $$; echo continued"}));
  EXPECT_EQ(process.await_stop(), SIGSTOP);
  kill(process.pid(), SIGCONT);
  EXPECT_EQ(process.finish().out, "continued\n");
}

INSTANTIATE_TEST_SUITE_P(, OutsideSignal, testing::Values("native", "full", "off", "daemon"),
                         ParameterName());

TEST(SignalState, IsInherited) {
  Invocation invocation = scenario("inherited", "signal_state");
  EXPECT_EQ(expect_as_native(invocation).out, "");
  invocation.prepare = [] {
    for (const int number : {SIGHUP, SIGPIPE, SIGCHLD}) signal(number, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int number : {SIGTRAP, SIGUSR1, SIGSEGV}) sigaddset(&blocked, number);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
  };
  EXPECT_EQ(expect_as_native(invocation).out,
            "ignored 1\nblocked 5\nblocked 10\nblocked 11\nignored 13\nignored 17\n");
}

TEST(FatalSignal, KillsTheMonitorInTheSameWay) {
  for (const int number : {SIGKILL, SIGTERM, SIGUSR1}) {
    const Outcome outcome =
        expect_as_native(shell("kill -" + std::to_string(number) + " $$"), killed_by(number));
    EXPECT_EQ(outcome.report.result, "signalled");
  }
}

}  // namespace
}  // namespace mvee::test
