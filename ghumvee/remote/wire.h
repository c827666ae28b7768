// Messages as bytes. These functions are pure, and decoding takes any bytes at all.
#pragma once

#include <stdexcept>
#include <string_view>

#include "ghumvee/remote/messages.h"
#include "replication/log.h"

namespace mvee::remote {

// Room for the longest argument list that the kernel accepts.
inline constexpr uint32_t kLargestMessage = 8 << 20;
inline constexpr size_t kDigestSize = 32;

// The text completes "a garbled message: ...".
struct Garbled : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Appends a frame: the message's size in four bytes, lowest first, and then the message.
void encode(const Message& message, Bytes& frames);
// For the bytes after a frame's size. Throws Garbled unless every member is within its range.
Message decode(std::string_view bytes);

// One entry of a Batch. It is an entry of the log without the leader's registers.
struct BatchEntry {
  replication::Entry::Kind kind = replication::Entry::Kind::Call;  // or Result, or Output
  uint8_t flags = 0;
  uint16_t seat = 0;
  uint32_t extra = 0;
  int64_t value = 0;
  std::string_view payload;
};

void append_entry(const BatchEntry& entry, Bytes& entries);
// Removes the first entry from `entries`. Throws Garbled.
BatchEntry take_entry(std::string_view& entries);

}  // namespace mvee::remote
