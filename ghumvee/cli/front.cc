#include "ghumvee/cli/front.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/own_process.h"

namespace mvee {
namespace {

template <class Message>
std::optional<Message> receive(const Descriptor& channel) {
  Message message{};
  if (recv(channel.get(), &message, sizeof message, MSG_DONTWAIT) != sizeof message) return {};
  return message;
}

void imitate(int wait_status) {
  if (WIFSTOPPED(wait_status)) return take_default_action(WSTOPSIG(wait_status));
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  die_of(WTERMSIG(wait_status));
  _exit(128 + WTERMSIG(wait_status));
}

[[noreturn]] void stand_in_for(pid_t monitor, const Descriptor& channel, const sigset_t& all) {
  close_inherited_descriptors();
  for (;;) {
    siginfo_t signal{};
    if (sigwaitinfo(&all, &signal) < 0) continue;
    if (signal.si_signo != SIGCHLD) {
      send(channel.get(), &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT);
      kill(monitor, SIGCHLD);
      continue;
    }
    while (const std::optional<int> status = receive<int>(channel)) imitate(*status);
    if (int status = 0; waitpid(monitor, &status, WNOHANG) == monitor) imitate(status);
  }
}

// A file or a terminal stays, so that a later divergence is still explained there.
void close_stderr_if_awaited() {
  struct stat status {};
  if (fstat(STDERR_FILENO, &status) != 0) return;
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) return;
  const Descriptor null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup3(null.get(), STDERR_FILENO, O_CLOEXEC);
}

}  // namespace

Front::Front() : pid_(getpid()) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
  const Descriptor fronts_end(ends[0]);
  channel_ = Descriptor(ends[1]);

  sigset_t all;
  sigset_t inherited_mask;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited_mask);
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);
  if (const pid_t monitor = check(fork(), "start the monitor"); monitor != 0) {
    stand_in_for(monitor, fronts_end, all);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != pid_) _exit(kExitFailure);
  // The program inherits both.
  std::signal(SIGCHLD, inherited_action);
  sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
}

std::optional<siginfo_t> Front::take_signal() { return receive<siginfo_t>(channel_); }

void Front::stop(int signal) { send_status(W_STOPCODE(signal)); }

void Front::release(int wait_status) {
  prctl(PR_SET_PDEATHSIG, 0);
  close_stderr_if_awaited();
  send_status(wait_status);
  channel_ = Descriptor();
}

void Front::send_status(int wait_status) {
  send(channel_.get(), &wait_status, sizeof wait_status, MSG_NOSIGNAL);
  if (getppid() == pid_) kill(pid_, SIGCHLD);
}

}  // namespace mvee
