// --daemon. The caller waits for the process that it started, and the monitor has to outlive the
// program's first process. So the process that was started becomes a front: it forks the monitor,
// hands it the signals that it gets, and stops and ends when the monitor says so.
#pragma once

#include <csignal>
#include <optional>

#include "ghumvee/base/descriptor.h"

namespace mvee {

// The monitor's hold on its front. Either side follows a message with SIGCHLD.
class Front {
 public:
  // Returns in the monitor only, which dies with the front until that is released.
  // Precondition: there is one thread.
  Front();

  // The next signal that was sent to the front.
  std::optional<siginfo_t> take_signal();
  void stop(int signal);
  // Ends the front with a status as from waitpid, and lets go of what its caller may be waiting on.
  void release(int wait_status);
  [[nodiscard]] bool is_released() const { return !channel_; }

 private:
  void send_status(int wait_status);

  pid_t pid_;
  Descriptor channel_;
};

}  // namespace mvee
