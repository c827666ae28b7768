#include "ghumvee/recovery/descriptors.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

using replication::Ledger;
using StreamOrigin = Ledger::Stream::Origin;
using Numbers = std::set<uint32_t>;

Numbers open_descriptors(const Task& leader) {
  const std::string path = fmt::format("/proc/{}/fd", leader.tid());
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) throw Unusable{"mvee cannot list its descriptors: " + error_text(errno)};
  Numbers numbers;
  while (const dirent* entry = readdir(directory.get())) {
    if (entry->d_name[0] != '.')
      numbers.insert(numbers.end(), std::strtoul(entry->d_name, nullptr, 10));
  }
  return numbers;
}

// Otherwise another process may have filled or emptied what this one wakes itself with.
bool is_alone(const Thread& thread, bool is_forked) {
  return (thread.process->forks == 0 && !is_forked) || thread.run.processes().size() == 1;
}

// One call closes all that lie between two that stay.
void close_descriptors(Task& leader, const Numbers& open, const Numbers& closing) {
  for (auto first = open.begin(); first != open.end();) {
    const auto stays = [&](uint32_t fd) { return !closing.contains(fd); };
    const auto end = std::find_if(first, open.end(), stays);
    if (first != end && leader.call(SYS_close_range, {*first, *std::prev(end)}) != 0) {
      for (; first != end; ++first) leader.call(SYS_close, {*first});
    }
    first = std::find_if_not(end, open.end(), stays);
  }
}

void move_descriptor(Task& leader, uint32_t from, uint32_t to, uint64_t flags) {
  if (from == to) return;
  require_call(leader, "restore a descriptor", SYS_dup3, {from, to, flags & O_CLOEXEC});
  leader.call(SYS_close, {from});
}

// Each must be a file of its own, or epoll would go on watching it after it is closed. Unlike a
// stream, such a socket raises no SIGPIPE.
void make_dead_ends(Task& leader, Numbers missing) {
  const uint64_t scratch = leader.runtime().scratch();
  while (!missing.empty()) {
    require_call(leader, "make a socket", SYS_socketpair,
                 {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, scratch});
    const auto ends = leader.memory().get<std::array<uint32_t, 2>>(scratch);
    if (!ends) throw TaskGone{};
    if (missing.size() > 1) leader.call(SYS_shutdown, {(*ends)[0], SHUT_RDWR});
    std::vector<uint32_t> misplaced;
    for (const uint32_t end : *ends) {
      if (missing.erase(end) == 0) misplaced.push_back(end);
    }
    for (const uint32_t end : misplaced) {
      if (missing.empty()) {
        leader.call(SYS_close, {end});
      } else {
        move_descriptor(leader, end, missing.extract(*missing.rbegin()).value(), O_CLOEXEC);
      }
    }
  }
}

}  // namespace

SavedDescriptors::SavedDescriptors(const Thread& thread, const SavedDescriptors* previous,
                                   bool is_forked)
    : round_(ledger_of(thread).round), is_forked_(is_forked) {
  const Ledger& ledger = ledger_of(thread);
  const bool saves_wakeups = is_alone(thread, is_forked);
  for (const uint32_t fd : open_descriptors(thread.leader())) {
    if (fd >= Ledger::kDescriptors) {
      throw Unusable{fmt::format("it has descriptors above {}", Ledger::kDescriptors - 1)};
    }
    Saved& saved = saved_.try_emplace(saved_.end(), fd)->second;
    if (ledger.streams[fd].origin != StreamOrigin::Other) continue;
    const bool is_known = previous != nullptr && ledger.streams[fd].closed < previous->round_ &&
                          previous->saved_.contains(fd);
    saved = is_known ? previous->saved_.at(fd) : describe(thread, fd);
    // Only the position of a file that is read, or written in place, can have changed.
    if (is_known && saved.kind == Saved::Kind::File && (saved.flags & O_APPEND) == 0 &&
        !saved.name.starts_with("/dev/")) {
      saved = describe(thread, fd);
    }
    if (saved.kind == Saved::Kind::Epoll) {
      epoll_sets_.try_emplace(fd, thread, fd).first->second.take_back_events(thread);
    }
    saved.is_own_channel =
        thread.process->channels.contains(fd) &&
        thread.space().block->descriptors.get(fd) >= replication::DescriptorKind::OwnPipe;
    saved.may_be_arriving =
        saved.has_peer && !is_known && !saved.is_own_channel && thread.group().has_others();
  }
  for (auto& [fd, saved] : saved_) {
    if (saves_wakeups) save_wakeup(thread, fd, saved);
  }
}

SavedDescriptors::Saved SavedDescriptors::describe(const Thread& thread, uint32_t fd) {
  using Kind = Saved::Kind;
  Saved saved{.kind = Kind::Other, .name = read_link(descriptor_path(thread.leader(), fd))};
  const std::optional<struct stat> status = descriptor_status(thread.leader(), fd);
  const mode_t mode = status ? status->st_mode : 0;
  if (saved.name == "anon_inode:[eventpoll]") saved.kind = Kind::Epoll;
  if (saved.name == "anon_inode:[eventfd]") saved.kind = Kind::Counter;
  if (saved.name == "anon_inode:[timerfd]") saved.kind = Kind::Timer;
  if (S_ISSOCK(mode)) {
    sockaddr peer{};
    socklen_t size = sizeof peer;
    saved.kind = Kind::Socket;
    saved.has_peer = getpeername(take_copy(thread.process->pid(), fd).get(), &peer, &size) == 0;
  }
  if (S_ISFIFO(mode)) saved.kind = Kind::Pipe;
  if (status && saved.name.starts_with('/') && (S_ISREG(mode) || S_ISDIR(mode) || S_ISCHR(mode))) {
    saved.kind = Kind::File;
    saved.id = FileId::of(*status);
  }
  if (saved.kind != Kind::File && saved.kind != Kind::Pipe) return saved;
  const std::string text = read_file(fmt::format("/proc/{}/fdinfo/{}", thread.leader().tid(), fd));
  const auto field = [&](std::string_view name, int base) {
    const size_t at = text.find(name);
    return at == std::string::npos ? 0 : std::strtoull(&text[at + name.size()], nullptr, base);
  };
  saved.position = field("pos:", 10);
  saved.flags = field("flags:", 8);
  return saved;
}

void SavedDescriptors::save_wakeup(const Thread& thread, uint32_t fd, Saved& saved) {
  const auto add = [&](Wakeup::Kind kind, uint32_t writer) {
    if (auto wakeup = Wakeup::save(thread, kind, fd, writer))
      wakeups_.push_back(std::move(*wakeup));
  };
  if (saved.kind == Saved::Kind::Counter) return add(Wakeup::Kind::Counter, fd);
  if (saved.kind == Saved::Kind::Timer) return add(Wakeup::Kind::Timer, fd);
  if (!saved.is_own_channel) return;
  const auto& channels = thread.process->channels;
  const uint32_t peer = channels.at(fd).peer;
  if (peer == fd || !saved_.contains(peer) || !saved_.at(peer).is_own_channel ||
      channels.at(peer).peer != fd) {
    return;
  }
  if (saved.kind == Saved::Kind::Socket) add(Wakeup::Kind::Socket, peer);
  if (saved.kind == Saved::Kind::Pipe && (saved.flags & O_ACCMODE) == O_RDONLY) {
    add(Wakeup::Kind::Pipe, peer);
  }
}

bool SavedDescriptors::is_changed_by(const Ledger::Caller& caller) const {
  if (caller.is_accepting != 0) return true;
  const auto found = saved_.find(caller.pending - 1);
  if (found == saved_.end()) return false;
  const Saved& saved = found->second;
  return saved.kind == Saved::Kind::Counter || saved.kind == Saved::Kind::Timer ||
         saved.is_own_channel;
}

// Another thread's accept may have been over in the kernel, but not for the program.
bool SavedDescriptors::was_known(const Thread& thread, uint32_t fd) const {
  const auto saved = saved_.find(fd);
  return saved != saved_.end() &&
         !(saved->second.may_be_arriving && ledger_of(thread).streams[fd].accepted >= round_);
}

// A connection is in step if all that has passed over it since were requests, each with its whole
// reply. One to a log, from which nothing is ever read, has no steps.
bool SavedDescriptors::must_replace(const Thread& thread, uint32_t fd, bool is_open) const {
  const Ledger& ledger = ledger_of(thread);
  const Ledger::Stream& stream = ledger.streams[fd];
  if (!is_open || stream.closed >= round_) return true;
  const bool is_dialogue = stream.origin == StreamOrigin::Accepted ||
                           (stream.origin == StreamOrigin::Connected && stream.has_read != 0);
  return is_dialogue && stream.used >= round_ &&
         (stream.broken >= round_ || stream.awaits_reply != 0);
}

void SavedDescriptors::reopen_file(Thread& thread, uint32_t fd, const Saved& saved) {
  Task& leader = thread.leader();
  const uint64_t path = leader.runtime().scratch();
  const uint64_t flags = (saved.flags & ~uint64_t{O_CREAT | O_TRUNC}) | O_NOCTTY;
  const auto is_same = [&](const std::optional<struct stat>& status) {
    return status && FileId::of(*status) == saved.id;
  };
  // Opening whatever else has that name now might block.
  struct stat named {};
  int64_t opened = -1;
  if (stat(saved.name.c_str(), &named) == 0 && is_same(named) &&
      saved.name.size() < loader::Runtime::kScratchSize) {
    leader.memory().write(path, saved.name.c_str(), saved.name.size() + 1);
    opened = leader.call(SYS_openat, {static_cast<uint64_t>(AT_FDCWD), path, flags});
  }
  if (opened < 0 || !is_same(descriptor_status(leader, opened))) {
    throw Unusable{saved.name + " has been closed since, and cannot be opened again"};
  }
  move_descriptor(leader, opened, fd, flags);
  if (saved.position != 0) leader.call(SYS_lseek, {fd, saved.position, SEEK_SET});
}

unsigned SavedDescriptors::restore(Thread& thread) const {
  using Kind = Saved::Kind;
  Task& leader = thread.leader();
  const Numbers open = open_descriptors(leader);
  Numbers replaced;
  Numbers dead_ends;
  for (const auto& [fd, saved] : saved_) {
    if (!was_known(thread, fd) || !must_replace(thread, fd, open.contains(fd))) continue;
    replaced.insert(fd);
    if (saved.kind == Kind::File) continue;
    dead_ends.insert(fd);
    if (saved.kind == Kind::Connection || saved.kind == Kind::Pipe || saved.has_peer) continue;
    throw Unusable{fmt::format("descriptor {}, {}, has been closed since", fd, saved.name)};
  }
  Numbers closing;
  for (const uint32_t fd : open) {
    if (!was_known(thread, fd) || replaced.contains(fd)) closing.insert(fd);
  }

  std::map<uint32_t, EpollSet> present;
  for (const auto& [fd, set] : epoll_sets_) {
    present.try_emplace(fd, thread, fd).first->second.leave_out(thread, closing);
  }
  for (const Numbers* numbers : {&closing, &replaced}) {
    for (const uint32_t fd : *numbers) {
      forget_descriptors(thread, fd, fd);
      books_of(thread).note_close(fd);
    }
  }
  close_descriptors(leader, open, closing);
  for (const uint32_t fd : replaced) {
    if (!dead_ends.contains(fd)) reopen_file(thread, fd, saved_.at(fd));
  }
  make_dead_ends(leader, dead_ends);
  for (const uint32_t fd : dead_ends) books_of(thread).note_connection(fd, StreamOrigin::Accepted);

  for (const Wakeup& wakeup : wakeups_) {
    if (is_alone(thread, is_forked_)) wakeup.restore(thread, round_, replaced);
  }
  for (const auto& [fd, set] : epoll_sets_) set.restore(thread, std::move(present.at(fd)));
  return closing.size();
}

}  // namespace mvee
