// Looking at variants from outside: `mvee inspect`, and gdb after --on-divergence detach.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/e2e/debug_support.h"

namespace mvee::test {
namespace {

Outcome inspect(pid_t pid, User user = User::Current) {
  return run({.command = {mvee_binary(), "inspect", std::to_string(pid)}, .user = user});
}

// The program has said that it is about to get there.
std::string inspect_until(pid_t pid, const std::string& pattern) {
  Outcome outcome;
  for (int attempt = 0; attempt < 100; ++attempt) {
    outcome = inspect(pid);
    if (outcome.status != 0 || testing::Value(outcome.out, ContainsRegex(pattern))) break;
  }
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, ContainsRegex(pattern));
  return outcome.out;
}

using Inspect = testing::TestWithParam<Route>;

TEST_P(Inspect, ShowsEveryThreadOfAProgramThatWaits) {
  const Scratch scratch;
  Process process(scratch, scenario("debuggee", "await_line", GetParam()));
  const pid_t leader = std::stoi(process.read_line());
  const std::string text = inspect_until(
      process.pid(), "variant 0[^v]*read [^v]*await_line.*variant 1[^v]*read [^v]*await_line");
  EXPECT_THAT(text, ContainsRegex("variant 0[^v]*wait_forever.*variant 1[^v]*wait_forever"));
  EXPECT_EQ(text.find("  buffer ") != std::string::npos, GetParam() == Route::InProcess);
  EXPECT_THAT(inspect(leader).out, HasSubstr("await_line")) << "by the program's own pid";
  process.send("x");
  const Outcome outcome = process.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "got x\n");
}

TEST_P(Inspect, ShowsAProgramThatComputes) {
  const Scratch scratch;
  Process process(scratch, scenario("debuggee", "spin", GetParam()));
  const pid_t leader = std::stoi(process.read_line());
  inspect_until(process.pid(), "task [0-9]+\n +spin_until_told.*task [0-9]+\n +spin_until_told");
  kill(leader, SIGUSR1);
  EXPECT_EQ(process.finish().out, "told\n");
}

TEST_P(Inspect, DisturbsNoProgramThatMakesCalls) {
  const Scratch scratch;
  Process process(scratch,
                  shell("echo; until [ -e stop ]; do [ \"$(echo a | cat)\" = a ] || exit 1; done",
                        {"--ipmon", GetParam() == Route::Ptrace ? "off" : "full"}));
  process.read_line();
  for (int round = 0; round < 10; ++round) {
    EXPECT_THAT(inspect(process.pid()).out,
                AllOf(HasSubstr("variant 1"), Not(HasSubstr("no answer"))));
  }
  scratch.write("stop", "");
  const Outcome outcome = process.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
}

INSTANTIATE_TEST_SUITE_P(, Inspect, routes({Route::Ptrace, Route::InProcess}), ParameterName());

TEST(InspectFinds, TheMonitorBehindADaemonsFront) {
  const Scratch scratch;
  Process process(scratch, scenario("debuggee", "await_line", Route::FirstCalls, {"--daemon"}));
  process.read_line();
  inspect_until(process.pid(), "await_line");
}

TEST(InspectFinds, AStoppedProgramAndLeavesItStopped) {
  const Scratch scratch;
  Process process(scratch, scenario("debuggee", "spin"));
  const pid_t leader = std::stoi(process.read_line());
  inspect_until(process.pid(), "variant 0  task [0-9]+\n +spin_until_told");
  kill(leader, SIGSTOP);
  inspect_until(process.pid(), "stopped by a signal");
  EXPECT_THAT(inspect(process.pid()).out, HasSubstr("stopped by a signal"));
  kill(leader, SIGCONT);
  kill(leader, SIGUSR1);
  EXPECT_EQ(process.finish().out, "told\n");
}

TEST(InspectRefuses, AnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can run a command as another user";
  const Scratch scratch;
  Process process(scratch, scenario("debuggee", "await_line"));
  process.read_line();
  const Outcome outcome = inspect(process.pid(), User::Ordinary);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, is_message_about("only the user who runs it"));
}

TEST(InspectRefuses, TheMonitoredProgram) {
  const Outcome outcome = run(shell(mvee_binary() + " inspect $PPID; exit"));
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, is_message_about("not from within its program"));
}

TEST(InspectRefuses, WhatIsNoMonitor) {
  EXPECT_THAT(inspect(getpid()).err, is_message_about("no running mvee"));
  const Outcome outcome = run({.command = {mvee_binary(), "inspect", "first"}});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, is_message_about("usage: mvee inspect PID"));
}

// Kills the variants that mvee has left behind.
struct LeftBehind {
  ~LeftBehind() {
    for (const pid_t pid : pids) kill(pid, SIGKILL);
  }
  std::vector<pid_t> pids;
};

using Detach = testing::TestWithParam<Route>;

TEST_P(Detach, LeavesEveryThreadForGdb) {
  const Scratch scratch;
  // The leader keeps its descriptors, so they must not be the pipes whose end the test waits for.
  const std::string options = GetParam() == Route::Ptrace ? " --ipmon off " : " ";
  const Outcome outcome = run(
      scratch,
      {.command = {"sh", "-c",
                   "exec " + mvee_binary() + options + "--on-divergence detach --report report " +
                       program("debuggee") + " beside_thread warm >out 2>err </dev/null"}});
  const LeftBehind variants{read_report(scratch.path("report")).divergences.at(0).pids};
  EXPECT_EQ(outcome.status, 122);
  ASSERT_EQ(variants.pids.size(), 2U);
  for (const pid_t pid : variants.pids) {
    EXPECT_THAT(scratch.read("err"), HasSubstr("gdb -p " + std::to_string(pid)));
    const std::string status = "/proc/" + std::to_string(pid) + "/status";
    const auto is_stopped = AllOf(HasSubstr("T (stopped)"), HasSubstr("Threads:\t2"));
    for (int wait = 0; wait < 500 && !testing::Value(read_file(status), is_stopped); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_THAT(read_file(status), is_stopped);
  }
  EXPECT_EQ(scratch.read("out"), "");

  if (run({.command = {"sh", "-c", "command -v gdb"}}).status != 0)
    GTEST_SKIP() << "gdb is not installed";
  for (const pid_t pid : variants.pids) {
    const Outcome gdb = run({.command = {"gdb", "-batch", "-nx", "-p", std::to_string(pid), "-ex",
                                         "thread apply all bt"}});
    if (gdb.err.find("not permitted") != std::string::npos)
      GTEST_SKIP() << "Yama forbids attaching";
    EXPECT_THAT(gdb.out, AllOf(HasSubstr("wait_forever"), HasSubstr("leak_beside_thread"))) << gdb;
  }
  EXPECT_EQ(scratch.read("out"), "");
}

INSTANTIATE_TEST_SUITE_P(, Detach, routes({Route::Ptrace, Route::InProcess}), ParameterName());

}  // namespace
}  // namespace mvee::test
