#include "ghumvee/remote/node.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <filesystem>

#include "ghumvee/debug/text.h"
#include "ghumvee/image/object.h"
#include "ghumvee/remote/endpoint.h"
#include "ghumvee/remote/session.h"

namespace mvee::remote {
namespace {

// Beyond this, the oldest gives way. So strangers can neither fill the host with processes, nor
// keep a leader out by saying nothing.
constexpr size_t kMostStrangers = 64;

// A session whose peer has not shown the key yet. It closes its end of the pipe once it has.
struct Stranger {
  pid_t pid;
  Descriptor pipe;
};

void prepare_to_host() {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  struct sigaction children {};
  children.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &children, nullptr);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  image::survive_truncated_files();
}

[[noreturn]] void host(Descriptor socket, const Bytes& key, Descriptor is_stranger,
                       std::string folder, const std::function<void(Settings&)>& adapt) {
  const std::string peer = peer_name_of(socket);
  std::optional<Link> link;
  try {
    tune_connection(socket);
    link.emplace(std::move(socket), key, Tls::Role::Server);
    is_stranger = Descriptor();
    std::optional<Message> first = link->receive();
    if (!first) _exit(0);
    if (!std::holds_alternative<Setup>(*first)) {
      throw Failure("it has sent a garbled message: that type is out of place");
    }
    prepare_to_host();
    Session(*link, peer, std::get<Setup>(std::move(*first)), std::move(folder), adapt).serve();
  } catch (const std::exception& failure) {
    say({fmt::format("{}: refused: {}", peer, failure.what())});
    try {
      if (link) link->send_last(Complaint{fmt::format("the node has refused: {}", failure.what())});
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the link may be the trouble
    }
  }
  _exit(kExitFailure);
}

class Listener {
 public:
  Listener(Descriptor socket, Bytes key, const std::function<void(Settings&)>& adapt)
      : socket_(std::move(socket)), key_(std::move(key)), adapt_(adapt) {
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) {
      // One that is ignored stays so, as under nohup.
      if (signal == SIGCHLD || std::signal(signal, SIG_IGN) != SIG_IGN) {
        std::signal(signal, SIG_DFL);
        sigaddset(&signals, signal);
      }
    }
    signals_ = Descriptor(check(signalfd(-1, &signals, SFD_CLOEXEC), "create a signalfd"));
    fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  }

  void run() {
    say({"the node listens on " + own_name_of(socket_)});
    for (;;) {
      std::array<pollfd, 2> waits{{{signals_.get(), POLLIN}, {socket_.get(), POLLIN}}};
      poll(waits.data(), waits.size(), -1);
      signalfd_siginfo signal{};
      if (waits[0].revents != 0 && read(signals_.get(), &signal, sizeof signal) > 0) {
        if (signal.ssi_signo != SIGCHLD) break;
        reap(WNOHANG);
      } else if (waits[1].revents != 0) {
        accept_leader();
      }
    }
    forget_known_peers();
    for (const Stranger& stranger : strangers_) kill(stranger.pid, SIGKILL);
    for (const auto& [pid, folder] : sessions_) {
      kill(pid, SIGTERM);
      kill(pid, SIGCONT);
    }
    reap(0);
  }

 private:
  void reap(int options) {
    for (pid_t pid = 0; !sessions_.empty() && (pid = waitpid(-1, nullptr, options)) > 0;) {
      std::error_code ignored;  // a session removes its folder itself, unless it is killed
      if (const auto session = sessions_.extract(pid))
        std::filesystem::remove_all(session.mapped(), ignored);
      std::erase_if(strangers_, [&](const Stranger& stranger) { return stranger.pid == pid; });
    }
  }

  void forget_known_peers() {
    std::erase_if(strangers_, [](const Stranger& stranger) {
      pollfd closed{stranger.pipe.get(), POLLIN};
      return poll(&closed, 1, 0) > 0;
    });
  }

  void accept_leader() {
    Descriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::array<int, 2> ends{};
    if (!socket || pipe2(ends.data(), O_CLOEXEC) != 0) return;
    Descriptor reader(ends[0]);
    Descriptor writer(ends[1]);
    forget_known_peers();
    if (strangers_.size() >= kMostStrangers) {
      kill(strangers_.front().pid, SIGKILL);
      strangers_.pop_front();
    }
    const pid_t listener = getpid();
    std::string folder = Store::choose_folder();
    const pid_t pid = fork();
    if (pid < 0) return say({"cannot start a session: " + error_text(errno)});
    if (pid != 0) {
      sessions_.emplace(pid, std::move(folder));
      return strangers_.push_back({pid, std::move(reader)});
    }
    setpgid(0, 0);  // whether a terminal's signal ends the node is for the listener to decide
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != listener) _exit(kExitFailure);
    socket_ = Descriptor();
    signals_ = Descriptor();
    reader = Descriptor();
    strangers_.clear();
    host(std::move(socket), key_, std::move(writer), std::move(folder), adapt_);
  }

  Descriptor socket_;
  Descriptor signals_;
  const Bytes key_;
  const std::function<void(Settings&)>& adapt_;
  std::map<pid_t, std::string> sessions_;  // with their folders
  std::deque<Stranger> strangers_;         // oldest first
};

}  // namespace

void serve_as_node(const std::string& address, const std::string& key_file,
                   const std::function<void(Settings&)>& adapt) {
  Bytes key = read_key(key_file);
  Descriptor socket;
  try {
    socket = listen_on(Endpoint::parse(address));
  } catch (const Failure& failure) {
    throw Failure(fmt::format("cannot listen on {}: {}", address, failure.what()));
  }
  Listener(std::move(socket), std::move(key), adapt).run();
}

}  // namespace mvee::remote
