#include "tests/e2e/harness/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <sstream>

#include "ghumvee/base/error.h"

namespace mvee::test {
namespace {

constexpr uid_t kNobody = 65534;
constexpr int kSetUpFailed = 99;
// A stop wakes no descriptor, so waiting has to look again this often.
constexpr int kPollMilliseconds = 10;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }
  Descriptor reader, writer;
};

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Words command_line(const Scratch& scratch, const Invocation& invocation) {
  if (!invocation.mvee) return invocation.command;
  Words words = {mvee_binary(), "--report", scratch.report_path()};
  words.insert(words.end(), invocation.mvee->begin(), invocation.mvee->end());
  words.emplace_back("--");
  words.insert(words.end(), invocation.command.begin(), invocation.command.end());
  return words;
}

void reset_inherited_state() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  umask(022);
  close_range(3, ~0U, 0);
}

[[noreturn]] void become(Words words, const Scratch& scratch, const Invocation& invocation) try {
  reset_inherited_state();
  check(chdir(scratch.path().c_str()), "enter the scratch directory");
  if (invocation.user == User::Ordinary && geteuid() == 0) {
    check(setgroups(0, nullptr), "drop groups");
    check(setgid(kNobody), "change group");
    check(setuid(kNobody), "change user");
  }
  Words variables = {"HOME=" + scratch.path(), "LANG=C.UTF-8", "PATH=/usr/bin:/bin", "TZ=UTC"};
  variables.insert(variables.end(), invocation.environment.begin(), invocation.environment.end());
  clearenv();
  for (std::string& variable : variables) putenv(variable.data());
  if (invocation.prepare) invocation.prepare();
  // Only now, since a group leader could not start a session in `prepare`.
  if (getsid(0) != getpid()) setpgid(0, 0);
  execvp(words.front().c_str(), pointers_to(words).data());
  throw Failure("cannot run " + words.front() + ": " + error_text(errno));
} catch (const std::exception& error) {
  dprintf(STDERR_FILENO, "test set-up: %s\n", error.what());
  _exit(kSetUpFailed);
}

void drain(Descriptor& source, std::string& text) {
  std::array<char, 65536> block;
  const ssize_t size = read(source.get(), block.data(), block.size());
  if (size > 0) {
    text.append(block.data(), size);
  } else {
    source = Descriptor();
  }
}

void feed(const Descriptor& sink, std::string& text) {
  const ssize_t size = write(sink.get(), text.data(), text.size());
  if (size >= 0 || errno != EAGAIN) text.erase(0, size >= 0 ? size : text.size());
}

// MVEE_TEST_TIMEOUT, in seconds, makes the hunt for a hang quicker.
std::chrono::seconds timeout_of(const Invocation& invocation) {
  const char* const chosen = getenv("MVEE_TEST_TIMEOUT");
  return chosen ? std::chrono::seconds(std::stoi(chosen)) : invocation.timeout;
}

std::string excerpt(const std::string& text) {
  constexpr size_t kShown = 3000;
  return text.size() <= kShown ? text : text.substr(0, kShown) + "[...]";
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "\nstatus: " << outcome.status << "\nstdout: " << excerpt(outcome.out)
                << "\nstderr: " << excerpt(outcome.err)
                << "\nreport: " << excerpt(outcome.report.text) << '\n';
}

Process::Process(const Scratch& scratch, const Invocation& invocation)
    : report_path_(scratch.report_path()),
      deadline_(std::chrono::steady_clock::now() + timeout_of(invocation)),
      unsent_(invocation.input) {
  signal(SIGPIPE, SIG_IGN);  // the command need not read its input
  if (invocation.mvee) unlink(report_path_.c_str());
  const Words words = command_line(scratch, invocation);
  Pipe in, out, err;
  // Otherwise an ordinary user could not open /dev/stdout and its like.
  for (const Pipe* pipe : {&in, &out, &err}) fchmod(pipe->reader.get(), 0666);
  pid_ = check(fork(), "fork");
  if (pid_ == 0) {
    dup2(in.reader.get(), STDIN_FILENO);
    dup2(out.writer.get(), STDOUT_FILENO);
    dup2(err.writer.get(), STDERR_FILENO);
    become(words, scratch, invocation);
  }
  exit_notice_ = Descriptor(check(syscall(SYS_pidfd_open, pid_, 0), "open a pidfd"));
  in_ = std::move(in.writer);
  out_ = std::move(out.reader);
  err_ = std::move(err.reader);
  fcntl(in_.get(), F_SETFL, O_NONBLOCK);
}

// The process is reaped only here, so until now its number cannot name anything else.
Process::~Process() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::pump_until(const char* goal, const std::function<bool()>& reached) {
  while (!reached()) {
    const bool over = exited_ && !out_ && !err_;
    if (over || std::chrono::steady_clock::now() > deadline_) {
      std::ostringstream message;
      message << (over ? "the command ended before " : "timed out waiting for ") << goal
              << outcome_;
      throw Failure(message.str());
    }
    std::array<pollfd, 4> events = {{{out_.get(), POLLIN},
                                     {err_.get(), POLLIN},
                                     {unsent_.empty() ? -1 : in_.get(), POLLOUT},
                                     {exited_ ? -1 : exit_notice_.get(), POLLIN}}};
    poll(events.data(), events.size(), kPollMilliseconds);
    if (events[0].revents != 0) drain(out_, outcome_.out);
    if (events[1].revents != 0) drain(err_, outcome_.err);
    if (events[2].revents != 0) feed(in_, unsent_);
    if (events[3].revents != 0) {
      siginfo_t info{};
      check(waitid(P_PID, pid_, &info, WEXITED | WNOWAIT), "wait");
      outcome_.status = info.si_code == CLD_EXITED ? info.si_status : killed_by(info.si_status);
      exited_ = true;
    }
  }
}

void Process::send(const std::string& input) {
  unsent_ += input;
  pump_until("room for input", [this] { return unsent_.empty(); });
}

std::string Process::read_line() {
  std::string& out = outcome_.out;
  pump_until("a line of output", [&out] { return out.find('\n') != std::string::npos; });
  std::string line = out.substr(0, out.find('\n'));
  out.erase(0, line.size() + 1);
  return line;
}

void Process::await_end_of_output() {
  pump_until("the end of output", [this] { return !out_; });
}

int Process::await_stop() {
  siginfo_t info{};
  pump_until("a stop", [&] {
    return waitid(P_PID, pid_, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid == pid_;
  });
  return info.si_status;
}

void Process::await_exit() {
  pump_until("the exit", [this] { return exited_; });
}

Outcome Process::finish() {
  pump_until("room for input", [this] { return unsent_.empty() || exited_; });
  in_ = Descriptor();
  pump_until("the exit", [this] { return exited_ && !out_ && !err_; });
  outcome_.report = read_report(report_path_);
  return outcome_;
}

Outcome run(const Scratch& scratch, const Invocation& invocation) {
  return Process(scratch, invocation).finish();
}

Outcome run(const Invocation& invocation) { return run(Scratch(), invocation); }

}  // namespace mvee::test
