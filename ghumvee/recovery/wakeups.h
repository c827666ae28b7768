// The descriptors with which a process wakes itself. What waits in them belongs with its memory: a
// job that is back in its queue must be announced again.
#pragma once

#include <sys/timerfd.h>

#include "ghumvee/process/thread.h"

namespace mvee {

class Wakeup {
 public:
  enum class Kind : uint8_t { Counter, Timer, Pipe, Socket };

  // What `fd` holds now. `writer` is the descriptor that fills it.
  static std::optional<Wakeup> save(const Thread& thread, Kind kind, uint32_t fd, uint32_t writer);
  // Does nothing if one of its descriptors is among the `replaced`.
  void restore(const Thread& thread, uint64_t round, const std::set<uint32_t>& replaced) const;

 private:
  Kind kind_{};
  uint32_t fd_ = 0;
  uint32_t writer_ = 0;
  std::string bytes_;
  itimerspec timer_{};
  Clock::time_point time_;
};

}  // namespace mvee
