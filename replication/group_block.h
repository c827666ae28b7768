// What the tasks of one group, in all variants, share with each other and with GHUMVEE.
// A variant that finds this memory can write anything into it, so GHUMVEE checks what it reads.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "replication/deferred_writes.h"
#include "replication/log.h"
#include "replication/policy.h"
#include "replication/token.h"

namespace mvee::replication {

// A futex word that costs a system call to ring only while somebody sleeps on it. A sleeper arms
// it and then checks its condition once more; a waker changes the condition and then disarms it.
struct Bell {
  static constexpr uint32_t kArmed = 1;
  std::atomic<uint32_t> word{0};

  // Each of several sleepers needs a mark of its own to wait on. With one for all, a sleeper that
  // is late would take another's arming, after a ring that it has missed, for its own.
  void arm(uint32_t mark = kArmed) { word.store(mark); }
  [[nodiscard]] bool is_armed() const { return word.load() != 0; }
  bool disarm() { return is_armed() && word.exchange(0) != 0; }
};

struct alignas(64) SeatState {
  std::array<Bell, kMaxVariants> turn;  // the token or the baton has come to this thread
  std::atomic<uint32_t> in_monitor;     // it waits for the token in GHUMVEE, not on its bell
  // The token's owner keeps it through a call that seldom waits. If the call does, GHUMVEE takes
  // it.
  enum Hold : uint32_t { kNone, kKept, kLong, kBeingTaken = 0x7a4e'51c3 };
  std::atomic<uint32_t> hold;
  uint32_t recent_calls;  // an Approvals::Sequence
};

struct alignas(64) Reader {
  // Where the last call ends that this follower has found equal to its own. Effects wait for this
  // word, so it is kept scrambled: stray bytes make it a position that no log reaches.
  [[nodiscard]] uint64_t agreed() const { return scrambled.load() * kUnscramble; }
  [[nodiscard]] bool has_agreed(uint64_t position) const { return agreed() - position < kTiB; }
  void agree(uint64_t position) {
    scrambled.store(position * kScramble, std::memory_order_release);
  }

  static constexpr uint64_t kScramble = 0x9e37'79b9'7f4a'7c15;
  static constexpr uint64_t kUnscramble = 0xf1de'83e1'9937'733d;
  static_assert(kScramble * kUnscramble == 1);

  std::atomic<uint64_t> scrambled;
  std::atomic<uint64_t> cursor;  // everything before it has been checked and copied
  // In each follower one thread reads the log. When it meets another thread's entry, it passes
  // this baton on and sleeps.
  std::atomic<Seat> baton;
  std::atomic<uint32_t> cpu;
  uint64_t known_head;  // saves looking at the line that the leader keeps writing
};

// Must start out zeroed; the constructor touches as few pages as it can.
struct GroupBlock {
  GroupBlock() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the ring

  alignas(64) std::atomic<uint64_t> head;  // end of the published entries
  std::atomic<uint32_t> leader_cpu;
  alignas(64) Bell published;
  Bell needed;  // rung only when somebody waits for the followers
  Bell consumed;
  std::atomic<uint64_t> awaited;  // the cursor for which a sleeper on `consumed` waits

  // Only the token's owner uses these.
  alignas(64) uint64_t end;  // of the entries written, published or not
  uint64_t slowest;          // a lower bound of the cursors
  uint32_t last_size;
  uint32_t batons_free;  // GHUMVEE let go of a thread, so no follower is reading
  uint32_t calls_in_turn;
  std::atomic<uint32_t> has_several_threads;
  std::atomic<uint32_t> watched;  // GHUMVEE is checking that the token moves on
  std::atomic<uint32_t> socket_calls;
  // GHUMVEE is watching that count, to keep the variants on one core.
  std::atomic<uint32_t> is_serving;
  std::atomic<uint32_t> defers_writes;
  std::atomic<QueueState> queue_state;
  uint32_t calls_since_deferring;
  uint64_t deferred_calls;
  std::atomic<uint32_t> in_operation;  // of an agent's
  struct Polling {
    uint64_t word, value;
    uint32_t operations;  // in a row on that word
  } polling;
  enum Sharing : uint32_t {
    kMapsObjects = 1,  // so another process can join the group at any time
    kHoldsStores = 2,  // so GHUMVEE must see each lock come and go
  };
  uint32_t sharing;
  Token token;

  // Reader 0 is GHUMVEE itself, if it keeps an event log.
  std::array<Reader, kMaxVariants> readers;
  std::array<uint64_t, kCallNumbers> in_process_calls;
  // By inode modulo its size: a file that may have shadows, which only GHUMVEE can keep in step.
  std::array<uint8_t, 1021> shadowed;

  [[nodiscard]] bool may_be_shadowed(uint64_t inode) const {
    return shadowed[inode % shadowed.size()] != 0;
  }
  [[nodiscard]] SeatState& seat(Seat number) {
    return reinterpret_cast<SeatState*>(seats_.data())[number % kMaxSeats];
  }

  // Starts an entry at the end of the log. Precondition: there is room, and the token is held.
  Entry& begin_entry(Entry::Kind kind, Seat seat, int64_t value) {
    Entry& entry = ring.at(end);
    entry = {0, last_size, kind, 0, static_cast<uint16_t>(seat), 0, value, 0};
    return entry;
  }
  void end_entry(uint32_t payload_size) {
    Entry& entry = ring.at(end);
    entry.payload_size = payload_size;
    last_size = static_cast<uint32_t>(entry.size());
    end += last_size;
  }

 private:
  alignas(64) std::array<uint8_t, sizeof(SeatState) * kMaxSeats> seats_;

 public:
  Ring ring;
};

}  // namespace mvee::replication
