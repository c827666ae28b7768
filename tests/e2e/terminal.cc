#include "tests/e2e/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>

#include "ghumvee/base/error.h"
#include "syscalls/abi/numbers.h"

namespace mvee::test {
namespace {

using TerminalClock = std::chrono::steady_clock;
constexpr std::chrono::seconds kTerminalPatience{30};

bool waits_for_input(const std::filesystem::path& process, const std::string& name) {
  std::string pid, bracketed_name, state;
  std::ifstream(process / "stat") >> pid >> bracketed_name >> state;
  long call = -1;
  if (bracketed_name != '(' + name + ')' || state != "S") return false;
  if (!(std::ifstream(process / "syscall") >> call)) return false;
  return call == SYS_read || call == syscalls::nr::poll || call == syscalls::nr::select ||
         call == SYS_ppoll || call == SYS_pselect6;
}

}  // namespace

Terminal::Terminal() : keyboard_(check(posix_openpt(O_RDWR | O_NOCTTY), "open a terminal")) {
  check(unlockpt(keyboard_.get()), "unlock the terminal");
  line_ =
      Descriptor(check(open(ptsname(keyboard_.get()), O_RDWR | O_NOCTTY), "open its other end"));
  resize(24, 80);
}

std::function<void()> Terminal::attach() const {
  return [name = std::string(ptsname(keyboard_.get()))] {
    setsid();
    const Descriptor line(check(open(name.c_str(), O_RDWR), "open the terminal"));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(line.get(), stream);
  };
}

void Terminal::type(const std::string& keys) const {
  check(write(keyboard_.get(), keys.data(), keys.size()), "type");
}

void Terminal::resize(unsigned short rows, unsigned short columns) const {
  const winsize size{rows, columns};
  check(ioctl(keyboard_.get(), TIOCSWINSZ, &size), "resize the terminal");
}

void Terminal::await(const std::string& text, const std::string& nudge) {
  const auto deadline = TerminalClock::now() + kTerminalPatience;
  while (unread_.find(text) == std::string::npos) {
    if (TerminalClock::now() > deadline) {
      std::erase(unread_, '\x1b');
      throw Failure("the terminal never showed '" + text + "', only: " + unread_);
    }
    pollfd output{keyboard_.get(), POLLIN};
    if (poll(&output, 1, 1000) != 1) {
      type(nudge);
      continue;
    }
    std::array<char, 4096> block;
    unread_.append(block.data(),
                   check(read(output.fd, block.data(), block.size()), "read the screen"));
  }
  unread_.erase(0, unread_.find(text) + text.size());
}

void Terminal::await_idle(const std::string& name) const {
  pid_t session = 0;
  check(ioctl(keyboard_.get(), TIOCGSID, &session), "find the terminal's session");
  for (const auto deadline = TerminalClock::now() + kTerminalPatience;
       TerminalClock::now() < deadline; usleep(2000)) {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      const pid_t pid = std::strtol(entry.path().filename().c_str(), nullptr, 10);
      if (pid > 0 && getsid(pid) == session && waits_for_input(entry.path(), name)) return;
    }
  }
  throw Failure(name + " never waited for a key");
}

}  // namespace mvee::test
