#include "ghumvee/debug/inspect.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <condition_variable>

#include "ghumvee/base/error.h"
#include "ghumvee/base/parse_number.h"
#include "ghumvee/debug/call_text.h"
#include "ghumvee/debug/finding.h"
#include "ghumvee/debug/while_stopped.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;

constexpr size_t kShownFrames = 64;
constexpr Clock::duration kPatience = 5s;
constexpr Clock::duration kReminderPeriod = 50ms;

struct SocketName {
  explicit SocketName(pid_t pid) {
    const std::string name = fmt::format("mvee-inspect-{}", pid);
    name.copy(&address.sun_path[1], name.size());
    size = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size;
};

Descriptor make_socket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

std::optional<ucred> peer_of(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

void set_timeout(const Descriptor& connection, int option, time_t seconds) {
  const timeval limit{.tv_sec = seconds};
  setsockopt(connection.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

// One question to all threads. Their tracers fill it in.
class Inspection : public std::enable_shared_from_this<Inspection> {
 public:
  Inspection(image::Symbolizer& symbolizer, FindHistory find_history)
      : symbolizer_(symbolizer), find_history_(std::move(find_history)) {}

  Lines run(Run& run) {
    Clock::time_point end = Clock::now() + kPatience;
    std::set<pid_t> silent;
    for (size_t answered = 0;;) {
      silent.clear();
      run.for_each_thread([&](Thread& thread) {
        if (has_answered(thread)) return;
        silent.insert(thread.leader().tid());
        ask(thread);
      });
      if (silent.empty() || Clock::now() > end) break;
      std::unique_lock lock(mutex_);
      news_.wait_for(lock, kReminderPeriod,
                     [&] { return answers_.size() >= answered + silent.size(); });
      if (std::exchange(answered, answers_.size()) != answers_.size())
        end = Clock::now() + kPatience;
    }

    const std::lock_guard lock(mutex_);
    Lines lines;
    for (const auto& [tid, answer] : answers_)
      lines.insert(lines.end(), answer.begin(), answer.end());
    for (const pid_t tid : silent) lines.push_back(fmt::format("thread {} gave no answer", tid));
    return lines;
  }

 private:
  bool has_answered(const Thread& thread) {
    const std::lock_guard lock(mutex_);
    return answers_.contains(thread.leader().tid());
  }

  // A fiber that runs a call for the program takes no errands, but then nothing need be stopped.
  void ask(Thread& thread) {
    Tracer& tracer = thread.tracer();
    tracer.post([self = shared_from_this(), weak = thread.weak_from_this(), &tracer] {
      const std::shared_ptr<Thread> alive = weak.lock();
      if (!alive || &alive->tracer() != &tracer || !alive->process->space) return;
      const History* history = self->find_history_(*alive);
      if (history == nullptr) return;
      if (history->is_in_call()) return self->describe(*alive, *history);
      alive->send_errand([self, history](Thread& own) { self->describe(own, *history); });
    });
  }

  void describe(Thread& thread, const History& history) {
    if (has_answered(thread)) return;
    Lines lines = {fmt::format("{} (pid {}), thread {}", thread.process->path,
                               thread.process->pid(), thread.leader().tid())};
    if (thread.has_exited) {
      lines.back() += ", has exited";
      return deliver(thread, std::move(lines));
    }
    if (history.is_in_call()) {
      const Arrival& arrival = thread.arrivals[0];
      add_labelled(lines, "in",
                   {CallText(arrival.number, arrival.record.arguments(), &arrival.record).str()});
    }
    for (unsigned v = 0; v < thread.size(); ++v) {
      Lines frames = {"stopped by a signal"};
      const auto look = [&] {
        frames = wrap_backtrace(VariantView(thread, v, symbolizer_).backtrace(), kShownFrames);
      };
      if (history.is_in_call()) {
        look();
      } else {
        while_stopped(thread.task(v), look);
      }
      frames.insert(frames.begin(), fmt::format("task {}", thread.task(v).tid()));
      add_labelled(lines, fmt::format("variant {}", v), frames);
    }
    add_labelled(lines, "after", history.before(thread, thread.group().block->end));
    if (thread.leader().tid() == thread.process->pid()) {
      add_labelled(lines, "buffer", dump_replication_buffer(thread));
    }
    deliver(thread, std::move(lines));
  }

  void deliver(const Thread& thread, Lines lines) {
    const std::lock_guard lock(mutex_);
    answers_.emplace(thread.leader().tid(), std::move(lines));
    news_.notify_all();
  }

  image::Symbolizer& symbolizer_;
  FindHistory find_history_;
  std::mutex mutex_;
  std::condition_variable news_;
  std::map<pid_t, Lines> answers_;
};

// A process that has ended is no longer monitored, but may have left the connection to one that is.
bool may_inspect(const Run& run, const ucred& peer) {
  return (peer.uid == geteuid() || peer.uid == 0) && !run.monitors(peer.pid) &&
         status_field(peer.pid, "VmSize", 10) != 0;
}

void answer_forever(const Descriptor& listener, Run& run, image::Symbolizer& symbolizer,
                    const FindHistory& find_history) {
  for (;;) {
    const Descriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) {
      std::this_thread::sleep_for(kReminderPeriod);  // descriptors may have run out
      continue;
    }
    const auto peer = peer_of(connection);
    if (!peer || !may_inspect(run, *peer)) continue;
    set_timeout(connection, SO_SNDTIMEO, 10);
    write_lines(connection.get(), std::make_shared<Inspection>(symbolizer, find_history)->run(run));
  }
}

Descriptor connect_to(pid_t monitor) {
  Descriptor connection = make_socket();
  const SocketName name(monitor);
  set_timeout(connection, SO_SNDTIMEO, 10);
  if (connect(connection.get(), name.get(), name.size) != 0) return {};
  const auto peer = peer_of(connection);
  return peer && peer->pid == monitor ? std::move(connection) : Descriptor();
}

// `pid` may also be one of the monitor's variants, or the process that waits for it under --daemon.
Descriptor find_monitor(pid_t pid) {
  const auto tracer = static_cast<pid_t>(status_field(pid, "TracerPid", 10));
  const std::string children = read_file(fmt::format("/proc/{0}/task/{0}/children", pid));
  pid_t front_of = 0;
  if (read_link(fmt::format("/proc/{}/exe", pid)) == read_link("/proc/self/exe")) {
    std::from_chars(children.data(), children.data() + children.size(), front_of);
  }
  for (const pid_t candidate :
       {pid, static_cast<pid_t>(status_field(tracer, "Tgid", 10)), front_of}) {
    if (Descriptor connection = candidate == 0 ? Descriptor() : connect_to(candidate))
      return connection;
  }
  return {};
}

}  // namespace

void serve_inspections(Run& run, image::Symbolizer& symbolizer, FindHistory find_history) {
  // Here rather than in the thread, which may not get to run before the program does.
  Descriptor listener = make_socket();
  const SocketName name(getpid());
  if (bind(listener.get(), name.get(), name.size) != 0 || listen(listener.get(), 4) != 0) return;

  // The thread must take none of the signals that are meant for the program or a tracer.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread(answer_forever, std::move(listener), std::ref(run), std::ref(symbolizer),
                std::move(find_history))
        .detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): `inspect` will say so
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void inspect(const std::string& pid_text) {
  const pid_t pid = parse_number<pid_t>(pid_text).value_or(0);
  if (pid <= 0) {
    throw Failure("usage: mvee inspect PID, with the pid of a running mvee or of its program");
  }
  const Descriptor connection = find_monitor(pid);
  if (!connection) {
    throw Failure(fmt::format(
        "cannot inspect {}: it is no running mvee in this network namespace, nor monitored by one",
        pid));
  }

  set_timeout(connection, SO_RCVTIMEO, 60);
  std::string answer;
  std::array<char, 4096> chunk;
  ssize_t size = 0;
  while ((size = read(connection.get(), chunk.data(), chunk.size())) > 0)
    answer.append(chunk.data(), size);
  if (size < 0)
    throw Failure(fmt::format("cannot inspect {}: mvee does not answer; is it stopped?", pid));
  if (answer.empty()) {
    throw Failure(fmt::format(
        "cannot inspect {}: only the user who runs it may, and not from within its program", pid));
  }
  // The other end may be anything that has this pid, so its text is not trusted either.
  Lines lines;
  for (size_t start = 0, stop = 0; (stop = answer.find('\n', start)) != answer.npos;
       start = stop + 1) {
    lines.push_back(answer.substr(start, stop - start));
  }
  if (!write_lines(STDOUT_FILENO, lines)) {
    throw Failure("cannot write to standard output: " + error_text(errno));
  }
}

}  // namespace mvee
