// What a rendezvous does about variants that take long to come.
//
// Without hardware counters, the point at which a timer stopped the leader cannot be found again in
// a follower. So a running thread is only ever stopped for good where that does not matter: in a
// cycle that changes nothing.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

class Watchdog {
 public:
  explicit Watchdog(Thread& thread) : thread_(thread) {}

  // A new wait begins.
  void reset();
  // True if it has stopped or resumed tasks, so that the caller must poll them again.
  bool look();
  [[nodiscard]] Clock::time_point deadline() const { return deadline_; }

 private:
  static constexpr Clock::duration kFirstPatience = std::chrono::milliseconds(1);

  bool look_at_partial_arrival(Clock::time_point now);
  bool look_for_lag(Clock::time_point now);
  bool look_for_spin(Clock::time_point now);
  bool stop_all(bool must_spin);
  void warn_of_starvation();

  Thread& thread_;
  Clock::time_point deadline_ = kNever;
  std::optional<Clock::time_point> partial_since_;
  Clock::time_point next_signal_check_;
  std::optional<Clock::time_point> needed_since_;  // a signal or another thread is waiting
  Clock::time_point quiet_since_;
  uint64_t log_head_ = 0;
  Clock::duration patience_ = kFirstPatience;
  bool has_warned_ = false;
  struct Lag {
    uint64_t cursor = 0;
    Clock::time_point since;
    bool is_behind = false;
  };
  std::array<Lag, replication::kMaxVariants> lags_;
};

}  // namespace mvee
