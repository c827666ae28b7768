// Runs a command natively or under mvee, in a known state and with a deadline.
//
//   const Outcome outcome = run({.command = {"echo", "hi"}, .mvee = Words{"-N", "3"}});
//   EXPECT_EQ(outcome.status, 0) << outcome;
#pragma once

#include <chrono>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/base/descriptor.h"
#include "tests/e2e/harness/report.h"
#include "tests/e2e/harness/scratch.h"

namespace mvee::test {

using Words = std::vector<std::string>;

enum class User : uint8_t {
  Current,
  Ordinary,  // nobody, if the tests run as root
};

struct Invocation {
  Words command;
  std::optional<Words> mvee;  // its options; without this member the command runs natively
  User user = User::Current;
  std::string input;
  Words environment;              // NAME=VALUE, besides HOME, LANG, PATH and TZ
  std::function<void()> prepare;  // runs in the child, just before exec
  std::chrono::seconds timeout{60};
};

// The status of a process that died of `signal`, which an exit with 128 + signal is not.
constexpr int killed_by(int signal) { return -signal; }

struct Outcome {
  int status = 0;  // the exit status, or killed_by(signal)
  std::string out, err;
  Report report;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A command that runs in its own process group, with pipes for its standard streams. A member that
// waits throws once the invocation's timeout has passed. The destructor kills the group.
class Process {
 public:
  Process(const Scratch& scratch, const Invocation& invocation);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Sets a new deadline.
  void allow(std::chrono::seconds time) { deadline_ = std::chrono::steady_clock::now() + time; }
  void send(const std::string& input);
  // Takes a line from stdout, without its newline.
  std::string read_line();
  void await_end_of_output();
  // Returns the signal that stopped it.
  int await_stop();
  void await_exit();
  // Closes stdin, and waits for the exit and for the end of stdout and stderr.
  Outcome finish();

 private:
  void pump_until(const char* goal, const std::function<bool()>& reached);

  std::string report_path_;
  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = -1;
  bool exited_ = false;
  Descriptor in_, out_, err_, exit_notice_;
  std::string unsent_;
  Outcome outcome_;
};

Outcome run(const Scratch& scratch, const Invocation& invocation);
Outcome run(const Invocation& invocation);

}  // namespace mvee::test
