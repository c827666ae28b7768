// Ctrl-C, Ctrl-Z and resizing, with interactive programs as jobs of an interactive shell.
#include "tests/e2e/terminal.h"
#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

// The parameter says what is monitored: "nothing", each "job", or the "shell" with all its jobs.
class Interactive : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    Invocation invocation{.command = {"bash", "--norc", "-i"},
                          .environment = {"PS1=prompt> ", "TERM=vt100", "HISTFILE="},
                          .prepare = terminal.attach()};
    if (GetParam() == "shell") invocation.mvee = Words{};
    shell_.emplace(scratch, invocation);
    terminal.await("prompt> ");
  }

  void start_job(const std::string& command) {
    terminal.type((GetParam() == "job" ? mvee_binary() + ' ' : "") + command + '\n');
  }

  void suspend_and_resume(const std::string& name) {
    terminal.await_idle(name);
    terminal.type("\x1a");
    terminal.await("Stopped");
    terminal.await("prompt> ");
    terminal.type("fg\n");
    terminal.await_idle(name);
  }

  // The shell exits with its last job's status.
  void expect_status(int status) {
    terminal.await("prompt> ");
    terminal.type("exit\n");
    const Outcome outcome = shell_->finish();
    EXPECT_EQ(outcome.status, status) << outcome;
  }

  Scratch scratch;
  Terminal terminal;

 private:
  std::optional<Process> shell_;
};

TEST_P(Interactive, FilterIsSuspendedAndInterrupted) {
  start_job("sed -u s/ping/pong/");
  suspend_and_resume("sed");
  terminal.type("ping\n");
  terminal.await("pong");
  terminal.type("\x03");
  expect_status(130);
}

TEST_P(Interactive, BackgroundJobStopsWhenItReads) {
  start_job("head -n 1 & wait $!; jobs");
  terminal.await("Stopped");
  terminal.await("prompt> ");
  terminal.type("fg\n");
  terminal.await_idle("head");
  terminal.type("line\n");
  expect_status(0);
}

TEST_P(Interactive, BashFollowsTheTerminal) {
  start_job("env PS1=inner'> ' bash --norc");
  terminal.await("inner> ");
  terminal.type("half a line");
  terminal.await("half a line");
  terminal.await_idle("bash");
  terminal.type("\x03");
  terminal.await("inner> ");
  terminal.resize(40, 100);
  terminal.type("stty size\n");
  terminal.await("40 100");
  terminal.await("inner> ");
  terminal.type("exit 5\n");
  expect_status(5);
}

TEST_P(Interactive, LessFollowsTheTerminal) {
  std::string text;
  for (int line = 1; line <= 200; ++line) text += "line " + std::to_string(line) + ".\n";
  scratch.write("text", text);
  start_job("less text");
  terminal.await("line 23.");
  terminal.await_idle("less");
  terminal.resize(40, 100);
  terminal.await("line 39.");
  suspend_and_resume("less");
  terminal.type("/half a pattern%");
  terminal.await("%");
  terminal.await_idle("less");
  terminal.type("\x03");
  terminal.await(":");
  terminal.await_idle("less");
  terminal.type("G");
  terminal.await("line 200.");
  terminal.type("q");
  expect_status(0);
}

TEST_P(Interactive, VimFollowsTheTerminal) {
  // If a millisecond passes between two of its clock reads, vim 9.0 takes the negative time that is
  // left for no timeout, and waits for a key before it draws. This key changes nothing.
  const std::string idle_key = "0";
  scratch.write("text", "first words\n");
  start_job("vim -u NONE -N -n -i NONE text");
  terminal.await("first words", idle_key);
  terminal.await_idle("vim");
  terminal.resize(40, 100);
  terminal.await("first words", idle_key);
  suspend_and_resume("vim");
  terminal.type("\x03");
  terminal.await(":qa", idle_key);
  terminal.await_idle("vim");  // it drops what is typed until then
  terminal.type(":call setline(1, &lines . 'x' . &columns) | wq\r");
  expect_status(0);
  EXPECT_EQ(scratch.read("text"), "40x100\n");
}

INSTANTIATE_TEST_SUITE_P(, Interactive, testing::Values("nothing", "job", "shell"),
                         ParameterName());

}  // namespace
}  // namespace mvee::test
