// The part of a canonical record that comes from one argument.
#pragma once

#include <cstdint>

#include "syscalls/codec/reading.h"

namespace mvee::syscalls::codec {

template <class Memory, class Sink>
struct Recorder {
  Memory& memory;
  Sink& sink;
  uint8_t argument;

  void value(uint64_t word) const { sink.value(argument, word); }
  // The kernel will follow this pointer. That is no part of the record, but a sink may ask to see
  // it.
  void followed([[maybe_unused]] uint64_t pointer) const {
    if constexpr (requires { sink.followed(pointer); }) sink.followed(pointer);
  }
  void address(uint64_t word) const {
    followed(word);
    sink.address(argument, word);
  }
  void cookie(uint64_t word) const { sink.cookie(argument, word); }
  void presence(uint64_t pointer) const {
    followed(pointer);
    value(pointer != 0 ? 1 : 0);
  }
  void bytes(uint64_t start, uint64_t length) const {
    followed(start);
    if (length != 0) sink.bytes(argument, start, length);
  }
  [[nodiscard]] bool done() const { return sink.done(); }

  // Reads a structure, or records that it cannot be read.
  template <class T>
  [[nodiscard]] bool read(uint64_t start, T& out) const {
    if (fetch(memory, start, out)) return true;
    value(kFaultMarker);
    return false;
  }

  // False after a fault.
  bool string(uint64_t start, uint64_t limit) const {  // NOLINT(modernize-use-nodiscard)
    const int64_t length = memory.string_length(start, limit);
    value(length < 0 ? kFaultMarker : static_cast<uint64_t>(length));
    if (length > 0) bytes(start, static_cast<uint64_t>(length));
    return length >= 0;
  }

  // A string in a field of fixed size, of which `copy` is a copy.
  void text(uint64_t start, const unsigned char* copy, uint64_t size) const {
    uint64_t length = 0;
    while (length < size && copy[length] != 0) ++length;
    value(length);
    bytes(start, length);
  }
};

}  // namespace mvee::syscalls::codec
