// The replication buffer: one ordered log for each group. Whoever holds the leader's run token
// appends to it, be that IP-MON or GHUMVEE, and every follower reads all of it in order.
#pragma once

#include <array>
#include <cstdint>

#include "replication/address_map.h"
#include "syscalls/table/row.h"

namespace mvee::replication {

// `rdtsc` goes through the log as a call with this number.
inline constexpr uint16_t kReadTsc = 511;
inline constexpr unsigned kCallNumbers = 512;

struct Entry {
  enum class Kind : uint8_t {
    Call,    // `value` is its number; the payload is the leader's Arguments and then Items
    Result,  // `value` is the result; the thread runs on from here
    Output,  // part of a span that the kernel filled; `value` is how much of it is still to come
    Trap,    // the leader went to GHUMVEE, and the followers must go too
    Resume,  // GHUMVEE wants to run this thread, once the followers have come this far
    Sync,    // an operation that an agent orders: `extra` is its clock, and `value` the time
  };
  enum Flag : uint8_t {
    kThenTrap = 1,     // go to GHUMVEE before running on
    kNotRun = 2,       // the call was abandoned before it began, and GHUMVEE will run it
    kTolerated = 4,    // a Call whose record leaves out its data
    kDeferred = 8,     // a Call that had no effect when the leader went on
    kLastOfTurn = 16,  // a Call after which the followers put the baton down
  };

  uint32_t payload_size;
  uint32_t previous_size;  // of the entry before, so that recent history can be read backwards
  Kind kind;
  uint8_t flags;
  uint16_t seat;
  uint32_t extra;  // Result of epoll_ctl: the slot in the epoll table. Output: the argument.
  int64_t value;
  uint64_t time;  // CLOCK_MONOTONIC in nanoseconds, only while GHUMVEE reads along

  [[nodiscard]] uint64_t size() const { return sizeof(Entry) + align_up(payload_size, 8); }
  [[nodiscard]] uint8_t* payload() { return reinterpret_cast<uint8_t*>(this + 1); }
  [[nodiscard]] const uint8_t* payload() const {
    return reinterpret_cast<const uint8_t*>(this + 1);
  }
};

// One piece of a call's canonical record. Bytes are followed by `value` bytes, padded to eight.
struct Item {
  enum class Kind : uint8_t { Value, Address, Cookie, Bytes };

  Kind kind;
  uint8_t argument;
  uint64_t value;

  [[nodiscard]] uint64_t size() const {
    return sizeof(Item) + (kind == Kind::Bytes ? align_up(value, 8) : 0);
  }
};

// Whether a follower's item agrees with the leader's, apart from the contents of Bytes.
constexpr bool agrees(const AddressMap& leader_map, const Item& leader, const AddressMap& own_map,
                      const Item& own) {
  if (leader.kind != own.kind || leader.argument != own.argument) return false;
  switch (own.kind) {
    case Item::Kind::Address:
      return same_place(leader_map, leader.value, own_map, own.value);
    case Item::Kind::Cookie:
      return same_cookie(leader_map, leader.value, own_map, own.value);
    default:
      return leader.value == own.value;
  }
}

// Positions only grow. An entry that starts near the end runs on into the slack behind the ring
// instead of wrapping, so that it is always contiguous.
struct Ring {
  static constexpr uint64_t kSize = uint64_t{1} << 20;
  static constexpr uint32_t kMaxPayload = 260 * 1024;  // a call with a larger record traps
  static constexpr uint32_t kOutputChunk = 64 * 1024;
  // The leader keeps this much free, so that GHUMVEE never has to wait for room.
  static constexpr uint64_t kReserve = kMaxPayload + 16 * sizeof(Entry);

  [[nodiscard]] Entry& at(uint64_t position) {
    return *reinterpret_cast<Entry*>(&bytes[align_down(position % kSize, 8)]);
  }

  alignas(64) std::array<uint8_t, kSize + kMaxPayload + sizeof(Entry)> bytes;
};

}  // namespace mvee::replication
