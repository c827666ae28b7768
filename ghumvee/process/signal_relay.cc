#include "ghumvee/process/signal_relay.h"

#include <unistd.h>

#include <algorithm>

namespace mvee {

SignalRelay::Sightings::iterator SignalRelay::find_twin(Sightings& earlier,
                                                        const Sighting& sighting) {
  return std::ranges::find_if(earlier, [&](const Sighting& other) {
    return !other.has_come_directly && other.signal.si_pid == sighting.signal.si_pid &&
           sighting.time - other.time < std::chrono::milliseconds(500);
  });
}

// Only real-time signals queue up. The others merge while they are pending.
void SignalRelay::remember(Sightings& sightings, const Sighting& sighting) {
  constexpr int kFirstRealTime = 32;
  const size_t most = sighting.signal.si_signo < kFirstRealTime ? 1 : 256;
  if (sightings.size() == most) sightings.erase(sightings.begin());
  sightings.push_back(sighting);
}

void SignalRelay::forward(const siginfo_t& signal, pid_t to) {
  // Only kill can reach a group, and only kill's details cannot be passed on as they are.
  if (signal.si_code == SI_QUEUE) {
    sigqueue(to, signal.si_signo, signal.si_value);
    return;
  }
  const std::lock_guard lock(mutex_);
  const Sighting sighting{signal, Clock::now()};
  Sightings& direct = direct_[signal.si_signo];
  if (const auto twin = find_twin(direct, sighting); twin != direct.end()) {
    direct.erase(twin);
    return;
  }
  remember(forwarded_[signal.si_signo], sighting);
  kill(to, signal.si_signo);
}

bool SignalRelay::accept(siginfo_t& signal) {
  if (signal.si_code != SI_USER && signal.si_code != SI_KERNEL) return true;
  const std::lock_guard lock(mutex_);
  Sightings& forwarded = forwarded_[signal.si_signo];
  if (signal.si_code == SI_USER && signal.si_pid == getpid()) {
    if (forwarded.empty()) return true;
    const Sighting original = forwarded.front();
    forwarded.erase(forwarded.begin());
    signal = original.signal;
    return !original.has_come_directly;
  }
  const Sighting sighting{signal, Clock::now()};
  if (const auto twin = find_twin(forwarded, sighting); twin != forwarded.end()) {
    twin->has_come_directly = true;
  } else {
    remember(direct_[signal.si_signo], sighting);
  }
  return true;
}

void SignalRelay::forget(int signal) {
  const std::lock_guard lock(mutex_);
  direct_[signal].clear();
}

}  // namespace mvee
