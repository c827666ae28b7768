#include "ghumvee/recovery/restarts.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace mvee {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kDefaultLimit = 10;
constexpr Clock::duration kFirstPause = 20ms;
constexpr Clock::duration kLongestPause = 2s;
constexpr Clock::duration kHealthyRun = 10s;  // ends a row of restarts
constexpr Clock::duration kTimeToStop = 90s;  // a program that is still there has declined

}  // namespace

Restarts::Restarts(const RecoveryOptions& options)
    : limit_(options.restarts() ? options.max_restarts.value_or(kDefaultLimit) : 0) {}

void Restarts::note_signal(int signal) {
  const std::lock_guard lock(mutex_);
  if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT) asked_to_stop_ = Clock::now();
}

bool Restarts::is_stopping() const {
  const std::lock_guard lock(mutex_);
  return asked_to_stop_ && Clock::now() - *asked_to_stop_ < kTimeToStop;
}

std::optional<std::string> Restarts::request(bool is_planned) {
  const std::lock_guard lock(mutex_);
  if (due_) return std::nullopt;
  if (is_stopping()) return "it has been asked to stop";
  if (Clock::now() - started_ >= kHealthyRun) {
    in_a_row_ = 0;
    pause_ = {};
  }
  if (!is_planned && in_a_row_ == limit_) {
    return fmt::format("it has diverged within {} s of each of the last {} (see --max-restarts)",
                       kHealthyRun / 1s, limit_);
  }
  in_a_row_ += is_planned ? 0 : 1;
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  due_ = Clock::now() + pause_;
  return std::nullopt;
}

bool Restarts::is_wanted() const {
  const std::lock_guard lock(mutex_);
  return due_.has_value();
}

std::string Restarts::describe() const {
  const std::lock_guard lock(mutex_);
  return fmt::format("restarting the program in {} ms, with a new layout", pause_ / 1ms);
}

std::optional<timespec> Restarts::remaining_pause() const {
  const std::lock_guard lock(mutex_);
  const int64_t left = due_ && !is_stopping() ? (*due_ - Clock::now()) / 1ns : 0;
  if (left <= 0) return std::nullopt;
  return timespec{left / 1'000'000'000, left % 1'000'000'000};
}

bool Restarts::begin() {
  const std::lock_guard lock(mutex_);
  started_ = Clock::now();
  return std::exchange(due_, std::nullopt) && !is_stopping();
}

}  // namespace mvee
