// Signals sent to mvee are passed on to the program. One that was sent to the whole process group
// reaches the program by itself as well, and the program must see it once. So a signal that comes
// both ways, from one sender within a moment, counts as one.
#pragma once

#include <array>
#include <csignal>
#include <mutex>
#include <vector>

#include "ghumvee/tracee/tracer.h"

namespace mvee {

class SignalRelay {
 public:
  void forward(const siginfo_t& signal, pid_t to);
  // For each signal that comes to the first process. False if it is a second copy; otherwise a
  // forwarded one gets its original sender back.
  bool accept(siginfo_t& signal);
  // mvee's own copy of this signal has been used up, so none will come to match the program's.
  void forget(int signal);

 private:
  struct Sighting {
    siginfo_t signal{};
    Clock::time_point time;
    bool has_come_directly = false;
  };
  using Sightings = std::vector<Sighting>;

  static Sightings::iterator find_twin(Sightings& earlier, const Sighting& sighting);
  static void remember(Sightings& sightings, const Sighting& sighting);

  std::mutex mutex_;
  std::array<Sightings, NSIG> forwarded_;  // that the program has not got yet
  std::array<Sightings, NSIG> direct_;     // that mvee has not got yet
};

}  // namespace mvee
