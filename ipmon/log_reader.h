// A follower's end of the log, and the baton that says which of its threads reads there.
#pragma once

#include "ipmon/wait.h"

namespace mvee::ipmon {

class LogReader {
 public:
  using Entry = replication::Entry;

  explicit LogReader(ThreadBlock& thread)
      : thread_(thread), group_(*thread.group), reader_(group_.readers[thread.variant]) {}

  // Precondition: this thread has the baton.
  const Entry& await_entry() {
    const uint64_t cursor = reader_.cursor.load(std::memory_order_relaxed);
    if (reader_.known_head - cursor - 1 >= replication::Ring::kSize) {
      let_leader_get_ahead(cursor);
      wait_until(
          thread_, group_.published, reader_.cpu, group_.leader_cpu,
          [&] { return (reader_.known_head = group_.head.load()) > cursor; }, &group_.needed);
    }
    return group_.ring.at(cursor);
  }

  // Lets the other threads run for as long as they did in the leader.
  const Entry& await_own_entry() {
    for (;;) {
      const Entry& entry = await_entry();
      const replication::Seat seat = entry.seat;
      if (seat == thread_.seat) return entry;
      const bool in_monitor =
          entry.kind == Entry::Kind::Resume ||
          (thread_.has_remote_leader && group_.seat(seat).in_monitor.load() != 0);
      reader_.baton.store(seat);
      if (in_monitor) {
        ring_doorbell();
      } else {
        ring(thread_, group_.seat(seat).turn[thread_.variant]);
      }
      await_baton();
    }
  }

  // Whoever has the token next hands the baton straight to its own follower.
  void consume_last_of_turn(const Entry& entry) {
    reader_.baton.store(replication::kNobody);
    consume(entry);
    await_baton();
  }

  void consume(const Entry& entry) {
    const uint64_t cursor = reader_.cursor.load(std::memory_order_relaxed) + entry.size();
    if (entry.kind == Entry::Kind::Call) reader_.agree(cursor);
    reader_.cursor.store(cursor);
    if (group_.consumed.is_armed() && cursor >= group_.awaited.load()) {
      ring(thread_, group_.consumed);
    }
  }

 private:
  // Each look at the head takes its cache line from a leader on another core, which then stalls at
  // its next call. So a follower that nobody waits for looks only every few microseconds.
  void let_leader_get_ahead(uint64_t cursor) const {
    constexpr int kPauses = 96;
    if (group_.leader_cpu.load(std::memory_order_relaxed) == note_cpu(reader_.cpu)) return;
    for (int pause = 0; pause < kPauses; ++pause) {
      if (group_.awaited.load(std::memory_order_relaxed) >= cursor) return;
      __builtin_ia32_pause();
    }
  }

  void await_baton() {
    sleep_until(thread_, group_.seat(thread_.seat).turn[thread_.variant],
                [&] { return reader_.baton.load() == thread_.seat; });
  }

  ThreadBlock& thread_;
  replication::GroupBlock& group_;
  replication::Reader& reader_;
};

}  // namespace mvee::ipmon
