// Recording and replaying the order of operations on shared memory, for threads that run in
// parallel. Each thread then has a log of its own, which holds these operations among its calls; so
// a follower that makes another number of them is found out like one that makes another call.
#include "ipmon/log_reader.h"
#include "ipmon/log_writer.h"
#include "ipmon/roles.h"

namespace mvee::ipmon {
namespace {

using agents::kBusy;
using agents::LogicalClock;
using replication::Entry;

constexpr int kSpins = 64;

// A clock stays locked for one instruction, unless its holder has just lost its core.
uint32_t lock(const ThreadBlock& thread, LogicalClock& clock) {
  constexpr int kYields = 16;
  for (int attempt = 0;; attempt += attempt < kSpins + kYields ? 1 : 0) {
    uint32_t time = clock.load(std::memory_order_relaxed) & ~kBusy;
    if (clock.compare_exchange_weak(time, time | kBusy, std::memory_order_acquire)) return time;
    if (attempt < kSpins) {
      __builtin_ia32_pause();
    } else if (attempt < kSpins + kYields) {
      own_call(thread, SYS_sched_yield);
    } else {
      const timespec nap{0, 50'000};
      own_call(thread, SYS_futex, {address_of(&clock), FUTEX_WAIT, time, address_of(&nap)});
    }
  }
}

void await_time(ThreadBlock& thread, LogicalClock& clock, uint32_t time) {
  const auto has_come = [&] { return (clock.load(std::memory_order_acquire) & ~kBusy) == time; };
  for (int spin = 0; spin < kSpins; ++spin) {
    if (has_come()) return;
    __builtin_ia32_pause();
  }
  if (yield_until(thread, kYieldsToNeighbour, has_come)) return;
  for (;;) {
    const uint32_t present = clock.fetch_or(kBusy) | kBusy;
    if (present == (time | kBusy)) return;
    own_call(thread, SYS_futex, {address_of(&clock), FUTEX_WAIT, present});
  }
}

// Every follower has to replay each turn of a spin, and with several variants whoever could end it
// often has no core. So a thread that keeps finding the same value in one word yields.
void yield_if_spinning(ThreadBlock& thread, uint64_t address) {
  constexpr uint32_t kUnwatched = 28;
  constexpr uint32_t kWatched = 4;
  replication::GroupBlock::Polling& polling = thread.group->polling;
  const uint64_t word = replication::align_down(address, sizeof polling.value);
  polling.operations = word == polling.word ? polling.operations + 1 : 0;
  polling.word = word;
  if (polling.operations < kUnwatched) return;
  const uint64_t before = polling.value;
  if (!ProgramMemory::read(word, &polling.value, sizeof polling.value) ||
      (polling.operations > kUnwatched && polling.value != before)) {
    polling.operations = 0;
  } else if (polling.operations == kUnwatched + kWatched) {
    polling.operations = 0;
    own_call(thread, SYS_sched_yield);
  }
}

bool record(ThreadBlock& thread, uint32_t number, uint64_t address) {
  // GHUMVEE stops the thread between setting `attention` and looking at this, which orders the two.
  thread.group->in_operation.store(1, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (__atomic_load_n(&thread.attention, __ATOMIC_RELAXED) != 0) {
    thread.group->in_operation.store(0, std::memory_order_relaxed);
    return false;
  }
  LogWriter log(thread);
  Entry& entry = log.begin_entry(Entry::Kind::Sync, 0);
  thread.clock = &thread.clocks->clock(0, number);
  thread.clock_time = lock(thread, *thread.clock);
  entry.extra = number;
  entry.value = thread.clock_time;
  if (thread.monitor_reads_log) *reinterpret_cast<uint64_t*>(entry.payload()) = address;
  log.end_entry(thread.monitor_reads_log ? sizeof address : 0);
  return true;
}

bool replay(ThreadBlock& thread) {
  LogReader log(thread);
  const Entry& entry = log.await_entry();
  if (entry.kind != Entry::Kind::Sync) return false;
  thread.clock = &thread.clocks->clock(thread.variant, entry.extra);
  thread.clock_time = static_cast<uint32_t>(entry.value);
  await_time(thread, *thread.clock, thread.clock_time);
  return true;
}

}  // namespace

bool begin_memory_call(ThreadBlock& thread) {
  return thread.variant == 0 ? record(thread, agents::ClockBlock::kMemoryClock, 0) : replay(thread);
}

extern "C" bool ipmon_begin_operation(uint64_t address, ThreadBlock& thread) {
  if (thread.variant != 0) return replay(thread);
  yield_if_spinning(thread, address);
  return record(thread, thread.clocks->clock_for(thread.agent, address), address);
}

extern "C" void ipmon_end_operation(uint64_t /*unused*/, ThreadBlock& thread) {
  LogicalClock& clock = *thread.clock;
  const uint32_t next = thread.clock_time + agents::kTick;
  if (thread.variant == 0) {
    clock.store(next, std::memory_order_release);
    LogWriter(thread).publish();
    thread.group->in_operation.store(0, std::memory_order_release);
    return;
  }
  if ((clock.exchange(next) & kBusy) != 0) {
    own_call(thread, SYS_futex, {address_of(&clock), FUTEX_WAKE, INT_MAX});
  }
  LogReader log(thread);
  log.consume(log.await_entry());
}

}  // namespace mvee::ipmon
