// What one of the leader's epoll descriptors watched at a checkpoint.
#pragma once

#include <sys/epoll.h>

#include <set>

#include "ghumvee/process/thread.h"

namespace mvee {

class EpollSet {
 public:
  // As it is now.
  EpollSet(const Thread& thread, uint32_t fd);

  // For a checkpoint. A one-shot watch that has fired for a wait that is still in progress counts
  // as armed, since that wait is made anew.
  void take_back_events(const Thread& thread);

  // Before those descriptors are closed. The kernel goes on watching a file that is open elsewhere.
  void leave_out(Thread& thread, const std::set<uint32_t>& closing);
  // Makes the set, which is `present`, what it was. Throws Unusable.
  void restore(Thread& thread, EpollSet present) const;

 private:
  struct Watch {
    uint32_t events = 0;
    uint64_t slot = 0;
    PerVariant data{};

    // The kernel adds this event to every watch, and clears all when a one-shot watch fires.
    [[nodiscard]] bool is_armed() const { return (events & EPOLLHUP) != 0; }
  };

  int64_t control(Task& leader, int operation, uint32_t fd, const Watch& watch) const;
  void renew(Task& leader, uint32_t fd, const Watch& watch) const;
  bool disarm(Task& leader, const EpollSet& present) const;
  void repeat_edges(Task& leader, std::span<const uint32_t> descriptors) const;

  uint32_t fd_;
  std::map<uint32_t, Watch> watches_;
};

}  // namespace mvee
