#include "ghumvee/recovery/wakeups.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

using Kind = Wakeup::Kind;
using std::chrono::nanoseconds;

bool is_ready(const Descriptor& file, short events) {
  pollfd state{file.get(), events};
  return poll(&state, 1, 0) == 1 && (state.revents & events) != 0;
}

int bytes_in(const Descriptor& file) {
  int size = 0;
  return ioctl(file.get(), FIONREAD, &size) == 0 ? size : 0;
}

// What must be written to it, once it is empty, to fill it as it is.
std::optional<std::string> peek(const Descriptor& file, Kind kind) {
  if (!is_ready(file, POLLIN)) return "";
  if (kind == Kind::Counter) {
    constexpr std::string_view kLabel = "eventfd-count:";
    const std::string text = read_file(fmt::format("/proc/self/fdinfo/{}", file.get()));
    const size_t at = text.find(kLabel);
    if (at == std::string::npos) return std::nullopt;
    const uint64_t count = std::strtoull(&text[at + kLabel.size()], nullptr, 16);
    return std::string(reinterpret_cast<const char*>(&count), sizeof count);
  }
  std::string bytes(bytes_in(file), 0);
  if (bytes.empty()) return bytes;
  ssize_t size = -1;
  if (kind == Kind::Socket) {
    size = recv(file.get(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  } else if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0) {
    const Descriptor out(ends[0]);
    const Descriptor in(ends[1]);
    tee(file.get(), in.get(), bytes.size(), SPLICE_F_NONBLOCK);
    size = read(out.get(), bytes.data(), bytes.size());
  }
  return size == std::ssize(bytes) ? std::optional(bytes) : std::nullopt;
}

bool is_stream_socket(const Descriptor& file) {
  int type = 0;
  socklen_t size = sizeof type;
  return getsockopt(file.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

// Nothing else reads or writes meanwhile, so what is ready does not block.
bool refill(const Descriptor& reader, const Descriptor& writer, std::string_view bytes) {
  constexpr unsigned kMostReads = 1 << 16;  // a semaphore is emptied one at a time
  std::array<char, PIPE_BUF> chunk;
  for (unsigned reads = 0; is_ready(reader, POLLIN); ++reads) {
    if (reads == kMostReads) return false;
    if (read(reader.get(), chunk.data(), chunk.size()) <= 0) break;
  }
  while (!bytes.empty() && is_ready(writer, POLLOUT)) {
    const ssize_t size = write(writer.get(), bytes.data(), std::min(bytes.size(), chunk.size()));
    if (size <= 0) break;
    bytes.remove_prefix(size);
  }
  return bytes.empty();
}

}  // namespace

std::optional<Wakeup> Wakeup::save(const Thread& thread, Kind kind, uint32_t fd, uint32_t writer) {
  const Descriptor file = take_copy(thread.process->pid(), fd);
  if (!file || (kind == Kind::Socket && !is_stream_socket(file))) return std::nullopt;
  Wakeup wakeup;
  wakeup.kind_ = kind;
  wakeup.fd_ = fd;
  wakeup.writer_ = writer;
  if (kind == Kind::Timer) {
    wakeup.time_ = Clock::now();
    timerfd_gettime(file.get(), &wakeup.timer_);
    if (is_ready(file, POLLIN)) wakeup.timer_.it_value = {0, 1};
    return wakeup;
  }
  std::optional<std::string> bytes = peek(file, kind);
  if (!bytes) return std::nullopt;
  wakeup.bytes_ = std::move(*bytes);
  return wakeup;
}

void Wakeup::restore(const Thread& thread, uint64_t round,
                     const std::set<uint32_t>& replaced) const {
  if (replaced.contains(fd_) || replaced.contains(writer_)) return;
  const pid_t pid = thread.process->pid();
  if (kind_ == Kind::Timer) {
    itimerspec timer = timer_;
    timespec& value = timer.it_value;
    if (value.tv_sec < INT32_MAX && (value.tv_sec != 0 || value.tv_nsec != 0)) {
      const int64_t passed = nanoseconds(Clock::now() - time_).count();
      const int64_t left =
          std::max<int64_t>(value.tv_sec * 1'000'000'000 + value.tv_nsec - passed, 1);
      value = {left / 1'000'000'000, left % 1'000'000'000};
    }
    timerfd_settime(take_copy(pid, fd_).get(), 0, &timer, nullptr);
    return;
  }
  const auto& streams = ledger_of(thread).streams;
  if (streams[fd_].used < round && streams[writer_].used < round) return;
  if (!refill(take_copy(pid, fd_), take_copy(pid, writer_), bytes_)) {
    throw Unusable{fmt::format("mvee cannot fill descriptor {} as it was", fd_)};
  }
}

}  // namespace mvee
