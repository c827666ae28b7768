// Signals sent to mvee are passed on to the program. One that was sent to the whole process group
// reaches the program by itself as well, and the program must see it once.
#pragma once

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <utility>

#include "ghumvee/tracee/tracer.h"

namespace mvee {

class SignalRelay {
 public:
  void forward(const siginfo_t& signal, pid_t to) {
    // Only kill can reach a group, and only kill's details cannot be passed on as they are.
    if (signal.si_code == SI_QUEUE) {
      sigqueue(to, signal.si_signo, signal.si_value);
      return;
    }
    const std::lock_guard lock(mutex_);
    const Sighting sighting{signal, Clock::now()};
    if (sighting.is_copy_of(std::exchange(direct_[signal.si_signo], {}))) return;
    forwarded_[signal.si_signo] = sighting;
    kill(to, signal.si_signo);
  }

  // For each signal that comes to the first process. False if it is a second copy; otherwise a
  // forwarded one gets its original sender back.
  bool accept(siginfo_t& signal) {
    if (signal.si_code != SI_USER && signal.si_code != SI_KERNEL) return true;
    const std::lock_guard lock(mutex_);
    Sighting& forwarded = forwarded_[signal.si_signo];
    if (signal.si_code == SI_USER && signal.si_pid == getpid()) {
      const Sighting original = std::exchange(forwarded, {});
      if (original.signal.si_signo != 0) signal = original.signal;
      return !original.has_come_directly;
    }
    const Sighting sighting{signal, Clock::now()};
    if (sighting.is_copy_of(forwarded) && !forwarded.has_come_directly) {
      forwarded.has_come_directly = true;
    } else {
      direct_[signal.si_signo] = sighting;
    }
    return true;
  }

  // mvee's own copy of this signal has been used up, so none will come to match the program's.
  void forget(int signal) {
    const std::lock_guard lock(mutex_);
    direct_[signal] = {};
  }

 private:
  struct Sighting {
    siginfo_t signal{};
    Clock::time_point time;
    bool has_come_directly = false;

    [[nodiscard]] bool is_copy_of(const Sighting& earlier) const {
      return earlier.signal.si_signo != 0 && earlier.signal.si_pid == signal.si_pid &&
             time - earlier.time < std::chrono::milliseconds(200);
    }
  };

  std::mutex mutex_;
  std::array<Sighting, NSIG> forwarded_;
  std::array<Sighting, NSIG> direct_;
};

}  // namespace mvee
