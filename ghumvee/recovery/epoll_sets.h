// What one of the leader's epoll descriptors watched at a checkpoint.
#pragma once

#include <set>

#include "ghumvee/process/thread.h"

namespace mvee {

class EpollSet {
 public:
  // As it is now.
  EpollSet(const Thread& thread, uint32_t fd);

  [[nodiscard]] bool has_one_shot_watch() const;

  // Before those descriptors are closed. The kernel goes on watching a file that is open elsewhere.
  void leave_out(Thread& thread, const std::set<uint32_t>& closing);
  // Makes the set, which is `present`, what it was. Throws Unusable.
  void restore(Thread& thread, const EpollSet& present) const;

 private:
  struct Watch {
    uint32_t events = 0;
    uint64_t slot = 0;
    PerVariant data{};
  };

  int64_t control(Task& leader, int operation, uint32_t fd, const Watch& watch) const;
  void renew(Task& leader, uint32_t fd, const Watch& watch) const;
  void repeat_edges(Task& leader, std::span<const uint32_t> descriptors) const;

  uint32_t fd_;
  std::map<uint32_t, Watch> watches_;
};

}  // namespace mvee
