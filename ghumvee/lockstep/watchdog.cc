#include "ghumvee/lockstep/watchdog.h"

#include <fmt/core.h>

#include "ghumvee/lockstep/spin.h"
#include "ghumvee/tracee/run_state.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kLongestPatience = 256ms;
constexpr Clock::duration kLongestSignalDelay = 500ms;
constexpr Clock::duration kStarvation = 20s;

// A few milliseconds behind at most, and no system call.
Clock::time_point coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Clock::time_point(std::chrono::seconds(time.tv_sec) +
                           std::chrono::nanoseconds(time.tv_nsec));
}

// Whether the leader computes, although a follower has made its next call and sleeps there.
bool is_leader_awaited(const Thread& thread) {
  replication::GroupBlock& block = *thread.group().block;
  const uint64_t head = block.head;
  if (block.token.owner() != thread.seat || block.end != head ||
      block.ring.at(head - block.last_size).kind == replication::Entry::Kind::Call) {
    return false;
  }
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    const replication::Reader& reader = block.readers[variant];
    if (reader.cursor == head && reader.baton == thread.seat &&
        is_asleep(thread.task(variant).tid())) {
      return is_runnable(thread.leader().tid());
    }
  }
  return false;
}

}  // namespace

void Watchdog::reset() {
  partial_since_.reset();
  needed_since_.reset();
}

bool Watchdog::look() {
  deadline_ = kNever;
  Group& group = thread_.group();
  if (thread_.run.observer.reads_log() && thread_.uses_ipmon()) {
    group.show_log();
    deadline_ = Clock::now() + 100ms;
  }
  const bool is_partial = std::ranges::any_of(
      thread_.arrivals, [](const Arrival& arrival) { return arrival.kind != Arrival::Kind::None; });
  if (is_partial) return look_at_partial_arrival(coarse_now());
  const bool has_token = group.block->token.owner() == thread_.seat;
  // Halting a leader that keeps the token through a call would cut a write short.
  const bool may_spin = has_token && group.block->token.is_wanted() &&
                        group.block->seat(thread_.seat).hold == replication::SeatState::kNone;
  if (!thread_.leader().held_signals().empty() || may_spin) {
    return look_for_spin(Clock::now());
  }
  needed_since_.reset();
  // A variant that waits in IP-MON for one that never comes does not trap.
  const auto& timeout = thread_.run.settings.stall_timeout;
  if (timeout && thread_.uses_ipmon()) return look_for_lag(Clock::now());
  return false;
}

bool Watchdog::look_for_lag(Clock::time_point now) {
  const auto timeout =
      std::chrono::duration_cast<Clock::duration>(*thread_.run.settings.stall_timeout);
  const replication::GroupBlock& block = *thread_.group().block;
  deadline_ = std::min(deadline_, now + timeout / 4);
  for (unsigned variant = 0; variant < thread_.size(); ++variant) {
    Lag& lag = lags_[variant];
    const replication::Reader& reader = block.readers[variant];
    const uint64_t cursor = variant == 0 ? block.head : reader.cursor;
    const bool is_behind = variant == 0 ? is_leader_awaited(thread_)
                                        : cursor != block.head && reader.baton == thread_.seat;
    if (!is_behind || cursor != lag.cursor || !lag.is_behind) lag = {cursor, now, is_behind};
    if (now - lag.since > timeout) throw Divergence{Divergence::Cause::Stall, variant};
  }
  return false;
}

bool Watchdog::look_at_partial_arrival(Clock::time_point now) {
  if (!partial_since_) {
    partial_since_ = now;
    next_signal_check_ = now + 100ms;
  }
  const auto& timeout = thread_.run.settings.stall_timeout;
  if (timeout && now - *partial_since_ > *timeout) {
    const auto late = std::ranges::find(thread_.arrivals, Arrival::Kind::None, &Arrival::kind);
    throw Divergence{Divergence::Cause::Stall,
                     static_cast<unsigned>(late - thread_.arrivals.begin())};
  }
  // The leader may yet go to IP-MON instead, which only a look at the log shows.
  deadline_ = now + 30ms;
  if (thread_.arrivals[0].kind != Arrival::Kind::Call || now < next_signal_check_) return false;
  // Ctrl-C must work even if a follower never comes.
  next_signal_check_ = now + 100ms;
  thread_.leader().collect_signals();
  return true;
}

bool Watchdog::look_for_spin(Clock::time_point now) {
  Group& group = thread_.group();
  const uint64_t head = group.block->head;
  if (!needed_since_ || head != log_head_) needed_since_ = quiet_since_ = now;
  log_head_ = head;
  deadline_ = std::min(deadline_, quiet_since_ + patience_);
  if (now < deadline_) return false;

  const bool has_signal = !thread_.leader().held_signals().empty();
  const auto waited = now - *needed_since_;
  const auto& timeout = thread_.run.settings.stall_timeout;
  const bool has_token = group.block->token.owner() == thread_.seat;
  if (has_token && !has_signal && timeout && waited > *timeout) {
    throw Divergence{Divergence::Cause::Stall, 0};
  }
  if (has_token && waited > kStarvation) warn_of_starvation();

  const bool gives_up = has_signal && waited > kLongestSignalDelay;
  if (has_token && group.is_read() && stop_all(!gives_up)) {
    patience_ = kFirstPatience;
    thread_.had_unaligned_signal |= gives_up;
  } else {
    patience_ = std::min(patience_ * 2, has_signal ? kLongestSignalDelay / 8 : kLongestPatience);
  }
  quiet_since_ = Clock::now();
  return true;
}

bool Watchdog::stop_all(bool must_spin) {
  unsigned stopped = 0;
  bool succeeded = true;
  while (succeeded && stopped < thread_.size()) {
    Task& task = thread_.task(stopped);
    const Stop stop = task.halt();
    if (stop.kind != Stop::Kind::Interrupt) {
      task.put_back(stop);
      succeeded = false;
    } else if (task.runtime().range().contains(task.registers.pc()) ||
               thread_.group().block->head != log_head_) {
      task.proceed();
      succeeded = false;
    } else if (must_spin && !prove_spin(thread_, stopped)) {
      succeeded = false;
    } else {
      ++stopped;
    }
  }
  for (unsigned variant = 0; variant < stopped; ++variant) {
    thread_.task(variant).registers.leave_call();
    if (succeeded) {
      thread_.arrivals[variant].kind = Arrival::Kind::Spin;
    } else {
      thread_.task(variant).resume();
    }
  }
  return succeeded;
}

void Watchdog::warn_of_starvation() {
  if (std::exchange(has_warned_, true)) return;
  thread_.run.observer.complain(fmt::format(
      "thread {} of {} has made no call for {} s while others wait to run; if it is polling for "
      "them in a loop that changes its state, it will never end",
      thread_.visible_tid, thread_.process->path, kStarvation / 1s));
}

}  // namespace mvee
