// Signals sent to mvee are passed on to the program. One that was sent to the whole process group
// reaches the program by itself as well, and the program must see it once.
#pragma once

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>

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
    forwarded_[signal.si_signo] = {signal, Clock::now()};
    kill(to, signal.si_signo);
  }

  // For each signal that comes to the first process. False if it is a second copy; otherwise a
  // forwarded one gets its original sender back.
  bool accept(siginfo_t& signal) {
    constexpr auto kTogether = std::chrono::milliseconds(200);
    if (signal.si_code != SI_USER && signal.si_code != SI_KERNEL) return true;
    const std::lock_guard lock(mutex_);
    Sighting& direct = direct_[signal.si_signo];
    if (signal.si_code == SI_KERNEL || signal.si_pid != getpid()) {
      direct = {signal, Clock::now()};
      return true;
    }
    const Sighting& original = forwarded_[signal.si_signo];
    if (original.signal.si_signo != 0) signal = original.signal;
    const bool is_copy = direct.signal.si_signo != 0 && direct.signal.si_pid == signal.si_pid &&
                         direct.time + kTogether > original.time;
    direct = {};
    return !is_copy;
  }

 private:
  struct Sighting {
    siginfo_t signal{};
    Clock::time_point time;
  };

  std::mutex mutex_;
  std::array<Sighting, NSIG> forwarded_;
  std::array<Sighting, NSIG> direct_;
};

}  // namespace mvee
