#include "ghumvee/recovery/epoll_sets.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"

namespace mvee {

EpollSet::EpollSet(const Thread& thread, uint32_t fd) : fd_(fd) {
  const replication::EpollTable& table = thread.space().block->epoll;
  const std::string text = read_file(fmt::format("/proc/{}/fdinfo/{}", thread.leader().tid(), fd));
  size_t at = 0;
  const auto field = [&](std::string_view name, int base) {
    at = text.find(name, at);
    return at == std::string::npos ? 0 : std::strtoull(&text[at += name.size()], nullptr, base);
  };
  for (uint32_t target = field("tfd:", 10); at != std::string::npos; target = field("tfd:", 10)) {
    Watch& watch = watches_[target];
    watch.events = field("events:", 16);
    watch.slot = field("data:", 16);
    for (unsigned v = 0; watch.slot < table.keys.size() && v < thread.size(); ++v) {
      watch.data[v] = table.data[v][watch.slot];
    }
  }
}

void EpollSet::take_back_events(const Thread& thread) {
  const auto& one_shots = thread.space().block->epoll.one_shots;
  for (auto& [fd, watch] : watches_) {
    if (watch.is_armed() || watch.slot >= one_shots.size() || one_shots[watch.slot] == 0) continue;
    watch.events = one_shots[watch.slot] | EPOLLERR | EPOLLHUP;
  }
}

int64_t EpollSet::control(Task& leader, int operation, uint32_t fd, const Watch& watch) const {
  const uint64_t event = leader.runtime().scratch();
  leader.memory().put(event, epoll_event{watch.events, {.u64 = watch.slot}});
  return leader.call(SYS_epoll_ctl, {fd_, static_cast<uint64_t>(operation), fd, event});
}

void EpollSet::leave_out(Thread& thread, const std::set<uint32_t>& closing) {
  using Origin = replication::Ledger::Stream::Origin;
  const auto& streams = ledger_of(thread).streams;
  for (const uint32_t fd : closing) {
    if (watches_.erase(fd) == 0) continue;
    const bool is_only_here =
        thread.process->forks == 0 && fd < streams.size() && streams[fd].origin != Origin::Other;
    if (!is_only_here) control(thread.leader(), EPOLL_CTL_DEL, fd, {});
  }
}

// An exclusive watch cannot be changed.
void EpollSet::renew(Task& leader, uint32_t fd, const Watch& watch) const {
  if (control(leader, EPOLL_CTL_MOD, fd, watch) == 0) return;
  control(leader, EPOLL_CTL_DEL, fd, {});
  control(leader, EPOLL_CTL_ADD, fd, watch);
}

// A one-shot watch that had fired must not report even a hang-up, or a second thread would serve
// that connection. Only firing makes it so. Returns whether events have been taken, of any watch.
bool EpollSet::disarm(Task& leader, const EpollSet& present) const {
  bool has_any = false;
  for (const auto& [fd, watch] : watches_) {
    const auto now = present.watches_.find(fd);
    if (watch.is_armed() || (now != present.watches_.end() && !now->second.is_armed())) continue;
    renew(leader, fd, {watch.events | EPOLLIN | EPOLLOUT, watch.slot});
    has_any = true;
  }
  constexpr int64_t kRoom = loader::Runtime::kScratchSize / sizeof(epoll_event);
  for (size_t taken = 0; has_any && taken < watches_.size(); taken += kRoom) {
    if (leader.call(SYS_epoll_pwait, {fd_, leader.runtime().scratch(), kRoom}) < kRoom) break;
  }
  return has_any;
}

// The program may have been told of an edge that it now knows nothing about.
void EpollSet::repeat_edges(Task& leader, std::span<const uint32_t> descriptors) const {
  const uint64_t scratch = leader.runtime().scratch();
  while (!descriptors.empty()) {
    std::vector<pollfd> states(std::min(
        descriptors.size(), (loader::Runtime::kScratchSize - sizeof(timespec)) / sizeof(pollfd)));
    for (size_t index = 0; index < states.size(); ++index) {
      const uint32_t fd = descriptors[index];
      states[index] = {static_cast<int>(fd), static_cast<short>(watches_.at(fd).events)};
    }
    descriptors = descriptors.subspan(states.size());
    leader.memory().write(scratch, states.data(), states.size() * sizeof(pollfd));
    const uint64_t no_time = scratch + states.size() * sizeof(pollfd);
    leader.memory().put(no_time, timespec{});
    const int64_t ready = leader.call(SYS_ppoll, {scratch, states.size(), no_time});
    leader.memory().read(scratch, states.data(), states.size() * sizeof(pollfd));
    for (const pollfd& state : states) {
      if (ready < 0 || state.revents != 0) renew(leader, state.fd, watches_.at(state.fd));
    }
  }
}

void EpollSet::restore(Thread& thread, EpollSet present) const {
  Task& leader = thread.leader();
  replication::EpollTable& table = thread.space().block->epoll;
  for (const auto& [fd, watch] : present.watches_) {
    if (!watches_.contains(fd)) control(leader, EPOLL_CTL_DEL, fd, {});
  }
  if (disarm(leader, present)) present = EpollSet(thread, fd_);
  std::vector<uint32_t> edges;
  for (const auto& [fd, watch] : watches_) {
    for (unsigned v = 0; watch.slot < table.keys.size() && v < thread.size(); ++v) {
      table.data[v][watch.slot] = watch.data[v];
    }
    if ((watch.events & EPOLLONESHOT) != 0 && watch.slot < table.keys.size()) {
      table.one_shots[watch.slot] = watch.is_armed() ? watch.events : 0;
    }
    const auto now = present.watches_.find(fd);
    if (now == present.watches_.end()) {
      // The watch may have outlived its descriptor even then.
      const int64_t result = control(leader, EPOLL_CTL_ADD, fd, watch);
      if (result == -ENOMEM || result == -ENOSPC) throw Unusable{"epoll has no room"};
    } else if (now->second.events != watch.events) {
      renew(leader, fd, watch);
    } else if ((watch.events & EPOLLET) != 0 && (watch.events & (EPOLLIN | EPOLLOUT)) != 0) {
      edges.push_back(fd);
    }
  }
  repeat_edges(leader, edges);
}

}  // namespace mvee
