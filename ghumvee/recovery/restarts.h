// Whether and when the program is started again. Any thread may use this.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "ghumvee/recovery/options.h"
#include "ghumvee/tracee/tracer.h"

namespace mvee {

class Restarts {
 public:
  explicit Restarts(const RecoveryOptions& options);

  [[nodiscard]] bool are_possible() const { return limit_ != 0; }
  // For each signal from outside. A program that has been asked to stop is not started again.
  void note_signal(int signal);
  [[nodiscard]] bool is_stopping() const;

  // Returns why not, if there will be none. A planned restart is not subject to the limit.
  std::optional<std::string> request(bool is_planned);
  [[nodiscard]] bool is_wanted() const;
  [[nodiscard]] std::string describe() const;
  // Nothing once it is over, or if no restart is to come.
  [[nodiscard]] std::optional<timespec> remaining_pause() const;
  // True if the program must be started now.
  bool begin();

 private:
  const uint32_t limit_;
  mutable std::recursive_mutex mutex_;
  Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> asked_to_stop_;
  std::optional<Clock::time_point> due_;
  Clock::duration pause_{};
  uint32_t in_a_row_ = 0;
};

}  // namespace mvee
