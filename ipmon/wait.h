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

inline void ring(const ThreadBlock& thread, replication::Bell& bell) {
  if (bell.disarm()) own_call(thread, SYS_futex, {address_of(&bell), FUTEX_WAKE, INT_MAX});
}

template <class Condition>
void sleep_until(const ThreadBlock& thread, replication::Bell& bell, Condition&& holds) {
  while (!holds()) {
    bell.arm();
    if (holds()) break;
    own_call(thread, SYS_futex, {address_of(&bell), FUTEX_WAIT, replication::Bell::kArmed});
  }
}

// A yield that takes long gave the core to a busy stranger, who will keep it for a whole time
// slice at every wait. Sleeping is then far cheaper, so yielding pauses for longer and longer.
template <class Condition>
bool yield_until(ThreadBlock& thread, Condition&& holds) {
  constexpr uint64_t kYieldFor = 50'000;
  constexpr uint64_t kSlowYield = 1'000'000;
  constexpr uint32_t kMaxPenalty = 1 << 14;
  if (thread.waits_without_yield > 0) {
    --thread.waits_without_yield;
    return false;
  }
  const uint64_t start = now(thread);
  for (;;) {
    own_call(thread, SYS_sched_yield);
    const uint64_t waited = now(thread) - start;
    if (waited > kSlowYield) {
      if (thread.yield_penalty < kMaxPenalty) thread.yield_penalty = thread.yield_penalty * 4 + 64;
      thread.waits_without_yield = thread.yield_penalty;
    } else if (thread.yield_penalty > 0) {
      --thread.yield_penalty;
    }
    if (holds()) return true;
    if (waited > kYieldFor) return false;
  }
}

// `doze` is for a follower. Where yielding does not work, being woken for each entry would cost two
// switches for each call, so it first sleeps briefly on a bell that is rung only when it is needed.
template <class Condition>
void wait_until(ThreadBlock& thread, replication::Bell& bell, std::atomic<uint32_t>& own_cpu,
                const std::atomic<uint32_t>& peer_cpu, Condition&& holds,
                replication::Bell* doze = nullptr) {
  constexpr int kSpins = 100;  // about 2 µs
  if (holds()) return;
  const uint32_t cpu = current_cpu();
  if (own_cpu.load(std::memory_order_relaxed) != cpu) own_cpu.store(cpu, std::memory_order_relaxed);
  if (peer_cpu.load(std::memory_order_relaxed) != cpu) {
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
  if (!yield_until(thread, holds)) sleep_until(thread, bell, holds);
}

}  // namespace mvee::ipmon
