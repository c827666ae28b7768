// The leader's end of the log, and the run token that guards it.
#pragma once

#include <algorithm>

#include "ipmon/wait.h"

namespace mvee::ipmon {

class LogWriter {
 public:
  using Entry = replication::Entry;

  explicit LogWriter(ThreadBlock& thread) : thread_(thread), group_(*thread.group) {}

  Entry& begin_entry(Entry::Kind kind, int64_t value) {
    using replication::Ring;
    if (group_.end + Ring::kReserve > group_.slowest + Ring::kSize) make_room();
    Entry& entry = group_.begin_entry(kind, thread_.seat, value);
    if (thread_.monitor_reads_log && kind != Entry::Kind::Output) entry.time = now(thread_);
    return entry;
  }
  void end_entry(uint32_t payload_size) {
    // An entry that lies before the head would count as read already.
    const bool is_new = group_.end >= group_.head.load(std::memory_order_relaxed);
    group_.end_entry(payload_size);
    written_ = is_new ? group_.end : kNowhere;
  }

  void publish() {
    group_.head.store(group_.end);
    ring(thread_, group_.published);
  }

  // Precondition: the last entry that this writer has ended is a call.
  void await_agreement() { await_agreement(written_); }

  // The caller must store another state.
  replication::DeferredWrites& lock_queue() {
    using replication::QueueState;
    auto& queue = *static_cast<replication::DeferredWrites*>(pointer_to(thread_.staging));
    QueueState state = group_.queue_state.load();
    while (state == QueueState::InMonitor ||
           !group_.queue_state.compare_exchange_strong(state, QueueState::InLeader)) {
      own_call(thread_, SYS_sched_yield);
      state = group_.queue_state.load();
    }
    if (state == QueueState::Empty || queue.mark != queue.kMark) {
      queue.mark = queue.kMark;
      queue.position = queue.count = group_.calls_since_deferring = 0;
    }
    return queue;
  }

  [[nodiscard]] bool has_deferred_writes() const {
    return group_.queue_state.load(std::memory_order_relaxed) != replication::QueueState::Empty;
  }

  void send_deferred_writes() {
    if (!has_deferred_writes()) return;
    replication::DeferredWrites& queue = lock_queue();
    if (thread_.policy != replication::Policy::Execution && queue.count != 0) {
      await_agreement(queue.position);
    }
    queue.send([this](uint64_t number, const syscalls::Arguments& args) {
      return own_call(thread_, number, args);
    });
    group_.queue_state.store(replication::QueueState::Empty, std::memory_order_release);
  }

  // A thread that polls a clock or a file must not keep the others from running.
  void take_turns() {
    constexpr uint32_t kCallsInTurn = 64;
    constexpr uint32_t kCallsPastWrites = 96;
    if (has_deferred_writes() && ++group_.calls_since_deferring > kCallsPastWrites)
      send_deferred_writes();
    if (++group_.calls_in_turn < kCallsInTurn) return;
    group_.calls_in_turn = 0;
    if (!group_.token.is_wanted()) return;
    release_token();
    acquire_token();
  }

  // For a call that seldom waits. Returns false if the token was taken meanwhile and is back now.
  template <class Call>
  bool keep_token_through(Call&& call) {
    using replication::SeatState;
    std::atomic<uint32_t>& hold = group_.seat(thread_.seat).hold;
    hold.store(SeatState::kKept, std::memory_order_release);
    call();
    // GHUMVEE clears the state once it has taken the token; in a merged group it is clear too.
    for (uint32_t state = hold.load(); state != SeatState::kNone; state = hold.load()) {
      if (state == SeatState::kBeingTaken) {
        own_call(thread_, SYS_sched_yield);
      } else if (hold.compare_exchange_strong(state, SeatState::kNone)) {
        return true;
      }
    }
    acquire_token();
    return false;
  }

  // Now and then, has GHUMVEE see whether this is a busy server.
  void note_socket_call() {
    constexpr uint32_t kCallsBetweenLooks = 512;
    const uint32_t count = group_.socket_calls.load(std::memory_order_relaxed) + 1;
    group_.socket_calls.store(count, std::memory_order_relaxed);
    if (count % kCallsBetweenLooks == 0 && group_.is_serving.load() == 0)
      ring_doorbell(kBusyServer);
  }

  void release_token() {
    send_deferred_writes();
    note_cpu(group_.leader_cpu);
    if (group_.head.load(std::memory_order_relaxed) != group_.end) publish();
    const replication::Seat next = group_.token.release(thread_.seat);
    if (next == replication::kNobody) return;
    if (group_.seat(next).in_monitor.load() != 0) {
      ring_doorbell();
    } else {
      ring(thread_, group_.seat(next).turn[0]);
    }
  }

  void acquire_token() {
    if (!group_.token.request(thread_.seat)) {
      // The owner may be spinning on a variable that only we can change; GHUMVEE can end that.
      if (group_.watched.load() == 0) ring_doorbell();
      sleep_until(thread_, group_.seat(thread_.seat).turn[0],
                  [&] { return group_.token.owner() == thread_.seat; });
      group_.calls_in_turn = 0;
    }
    if (group_.batons_free == 1) {
      group_.batons_free = 0;
      for (unsigned variant = 1; variant < thread_.variants; ++variant) {
        group_.readers[variant].baton.store(thread_.seat);
        ring(thread_, group_.seat(thread_.seat).turn[variant]);
      }
    }
  }

 private:
  static constexpr uint64_t kNowhere = uint64_t{1} << 63;

  void await_agreement(uint64_t position) {
    publish();
    await_readers(position, [&](const replication::Reader& reader) {
      return reader.cursor.load() >= position && reader.has_agreed(position);
    });
  }

  // Waits for a good deal of room at once, so that the variants do not meet at every call.
  void make_room() {
    publish();
    if (thread_.monitor_reads_log) ring_doorbell();
    const uint64_t position = group_.end - std::min(group_.end, replication::Ring::kSize / 2);
    group_.slowest = await_readers(position, [&](const replication::Reader& reader) {
      return reader.cursor.load() >= position;
    });
    if (thread_.monitor_reads_log && group_.readers[0].cursor.load() < group_.slowest) {
      group_.slowest = group_.readers[0].cursor.load();
    }
  }

  // Returns the lowest cursor.
  template <class HasCome>
  uint64_t await_readers(uint64_t position, HasCome&& has_come) {
    uint64_t slowest = group_.end;
    group_.awaited.store(position, std::memory_order_relaxed);
    ring(thread_, group_.needed);
    for (unsigned variant = 1; variant < thread_.variants; ++variant) {
      const replication::Reader& reader = group_.readers[variant];
      wait_until(thread_, group_.consumed, group_.leader_cpu, reader.cpu,
                 [&] { return has_come(reader); });
      if (const uint64_t cursor = reader.cursor.load(); cursor < slowest) slowest = cursor;
    }
    return slowest;
  }

  ThreadBlock& thread_;
  replication::GroupBlock& group_;
  uint64_t written_ = kNowhere;
};

}  // namespace mvee::ipmon
