// What both monitors note about a process for the sake of recovery. bookkeeping.h fills it in.
//
// Time is counted in rounds. One ends when a wait for connections or events returns, and at each
// checkpoint and rollback.
#pragma once

#include <array>
#include <cstdint>

#include "replication/token.h"

namespace mvee::replication {

// Must start out zeroed.
struct Ledger {
  static constexpr uint32_t kDescriptors = 65536;

  struct Stream {
    enum class Origin : uint8_t { Other, Accepted, Connected };

    // The last round in which each happened.
    uint64_t accepted;
    uint64_t closed;
    uint64_t used;
    uint64_t broken;  // used otherwise than for a request and its whole reply
    Origin origin;
    uint8_t has_read;
    uint8_t awaits_reply;
    uint8_t is_encrypted;
  };

  struct Caller {
    uint64_t calls;
    uint32_t pending;   // one more than the descriptor of its transfer or close in progress
    uint32_t is_woken;  // by a wait for events, and it has closed nothing since
    uint32_t is_accepting;
    uint32_t has_sent_part;  // of the write in progress
  };

  uint8_t is_kept;
  uint8_t hides_memory;  // from a fork, with MADV_DONTFORK
  // IP-MON leaves a call to GHUMVEE when its count is down to 1. 0 stands for never.
  uint64_t calls_until_injection;
  uint64_t waits_until_checkpoint;
  uint64_t round;
  uint32_t highest_connection;

  // Whether the program gets anywhere, and whether its input can be to blame if not.
  uint64_t served_rounds;  // that took input from a client, and ended
  struct Round {
    uint8_t has_input;
    uint8_t has_new_input;  // unlike any that a round has ended with
    uint8_t has_silent_client;
    uint32_t count;
    std::array<uint32_t, 16> digests;
  } present;
  std::array<uint32_t, 1024> survived_digests;

  alignas(64) uint64_t memory_calls;  // grows whenever any variant's mappings may change
  alignas(64) std::array<Caller, kMaxSeats> callers;
  std::array<Stream, kDescriptors> streams;
};

}  // namespace mvee::replication
