// How variants wait for each other. Waking a sleeper on another core costs as much as a hundred
// calls, so a waiter first spins, then yields, and only then sleeps.
#pragma once

#include <linux/futex.h>

#include <climits>

#include "ipmon/kernel.h"

namespace mvee::ipmon {

inline uint32_t current_cpu() {
  uint32_t limit = 0;
  asm volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7bU) : "cc");  // as the kernel's own vDSO may
  return limit & 0xfff;
}

inline uint32_t note_cpu(std::atomic<uint32_t>& own) {
  const uint32_t cpu = current_cpu();
  if (own.load(std::memory_order_relaxed) != cpu) own.store(cpu, std::memory_order_relaxed);
  return cpu;
}

inline void ring(const ThreadBlock& thread, replication::Bell& bell) {
  if (bell.disarm()) own_call(thread, SYS_futex, {address_of(&bell), FUTEX_WAKE, INT_MAX});
}

template <class Condition>
void sleep_until(const ThreadBlock& thread, replication::Bell& bell, Condition&& holds) {
  const uint32_t mark = replication::Bell::kArmed + thread.variant;
  while (!holds()) {
    bell.arm(mark);
    if (holds()) break;
    own_call(thread, SYS_futex, {address_of(&bell), FUTEX_WAIT, mark});
  }
}

// A yield that takes long gave the core to a busy stranger, who will keep it for a whole time
// slice at every wait. Sleeping is then far cheaper, so yielding pauses for longer and longer.
// Reading the clock costs as much as yielding, so only some waits are timed unless one was slow of
// late. Their distance is a prime, or it could be the same wait of each request.
template <class Condition>
bool yield_until(ThreadBlock& thread, unsigned yields, Condition&& holds) {
  constexpr uint64_t kSlowYield = 1'000'000;
  constexpr uint32_t kMaxPenalty = 1 << 14;
  constexpr uint32_t kWaitsPerTiming = 17;
  if (thread.waits_without_yield > 0) {
    --thread.waits_without_yield;
    return false;
  }
  const bool is_timed = thread.yield_penalty != 0 || thread.waits++ % kWaitsPerTiming == 0;
  const uint64_t start = is_timed ? now(thread) : 0;
  bool has_come = false;
  for (; yields > 0 && !has_come; --yields) {
    own_call(thread, SYS_sched_yield);
    has_come = holds();
  }
  if (!is_timed) return has_come;
  if (now(thread) - start <= kSlowYield) {
    thread.yield_penalty -= (thread.yield_penalty + 7) / 8;
  } else {
    // The first may be chance, so it costs nothing yet.
    thread.waits_without_yield = thread.yield_penalty;
    if (thread.yield_penalty < kMaxPenalty) thread.yield_penalty = thread.yield_penalty * 4 + 64;
  }
  return has_come;
}

// A peer on this core runs at the first yield, unless it is blocked or in another scheduling group.
inline constexpr unsigned kYieldsToNeighbour = 3;
inline constexpr unsigned kYieldsToOtherCore = 128;  // about as long as waking it would take

// `doze` is for a follower. Where yielding does not work, being woken for each entry would cost two
// switches for each call, so it first sleeps briefly on a bell that is rung only when it is needed.
template <class Condition>
void wait_until(ThreadBlock& thread, replication::Bell& bell, std::atomic<uint32_t>& own_cpu,
                const std::atomic<uint32_t>& peer_cpu, Condition&& holds,
                replication::Bell* doze = nullptr) {
  constexpr int kSpins = 100;  // about 2 µs
  if (holds()) return;
  const bool is_neighbour = peer_cpu.load(std::memory_order_relaxed) == note_cpu(own_cpu);
  if (!is_neighbour) {
    for (int spin = 0; spin < kSpins; ++spin) {
      __builtin_ia32_pause();
      if (holds()) return;
    }
  }
  if (doze != nullptr && thread.waits_without_yield > 0) {
    const timespec nap{0, 200'000};
    doze->arm();
    if (holds()) return;
    own_call(thread, SYS_futex,
             {address_of(doze), FUTEX_WAIT, replication::Bell::kArmed, address_of(&nap)});
  }
  if (!yield_until(thread, is_neighbour ? kYieldsToNeighbour : kYieldsToOtherCore, holds)) {
    sleep_until(thread, bell, holds);
  }
}

}  // namespace mvee::ipmon
