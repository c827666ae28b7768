// The three agents. Each gives every operation on shared memory a logical clock. The leader locks
// the clock, logs its time and advances it; a follower waits until its own copy shows that time.
// They differ only in which operations share a clock, and so must keep their order.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "replication/policy.h"

namespace mvee::agents {

enum class Agent : uint8_t {
  Wall,     // a wall of clocks: the address picks one, and distant words may share it
  Partial,  // each word has its own, for as long as there are free ones
  Total,    // all have the same
};

// Times are even. The low bit says in the leader that the clock is locked, and in a follower that a
// thread sleeps on it.
using LogicalClock = std::atomic<uint32_t>;
inline constexpr uint32_t kBusy = 1;
inline constexpr uint32_t kTick = 2;

// One for each process whose threads run in parallel. Must start out zeroed.
struct ClockBlock {
  static constexpr uint32_t kClocks = 1 << 20;
  // Orders the calls on private memory, so that every variant gets the same addresses.
  static constexpr uint32_t kMemoryClock = 0;

  ClockBlock() {}  // NOLINT(modernize-use-equals-default): `= default` would touch every page

  static constexpr uint64_t size_for(unsigned variants) {
    return sizeof(ClockBlock) - (replication::kMaxVariants - variants) * sizeof(times_[0]);
  }

  LogicalClock& clock(unsigned variant, uint32_t number) {
    return reinterpret_cast<LogicalClock&>(times_[variant][number % kClocks]);
  }

  // Only the leader asks; it tells the followers.
  uint32_t clock_for(Agent agent, uint64_t address) {
    if (agent == Agent::Total) return kMemoryClock;
    // Neighbouring words get neighbouring clocks, so threads share cache lines here only where they
    // do in the program. The upper bits keep equal offsets in stacks and arenas apart.
    const uint64_t word = address / sizeof(uint64_t);
    const auto home = static_cast<uint32_t>(word + word / kClocks * 0x9e3779b0) % kClocks;
    return agent == Agent::Wall ? home : own_clock(word + 1, home);
  }

 private:
  // An owner is never removed, so a word always gets the same answer.
  uint32_t own_clock(uint64_t key, uint32_t home) {
    constexpr uint32_t kProbes = 16;
    constexpr uint32_t kStride = 65537;
    for (uint32_t probe = 0; probe < kProbes; ++probe) {
      const uint32_t number = (home + probe * kStride) % kClocks;
      const std::atomic_ref owner(owners_[number]);
      uint64_t found = owner.load(std::memory_order_relaxed);
      if (found == 0 && owner.compare_exchange_strong(found, key)) return number;
      if (found == key) return number;
    }
    return home;
  }

  std::array<uint64_t, kClocks> owners_;
  // Only as many rows are backed by memory as there are variants.
  std::array<std::array<uint32_t, kClocks>, replication::kMaxVariants> times_;
};

}  // namespace mvee::agents
