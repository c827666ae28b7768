// Turns a row and a variant's registers into its canonical record: every byte that the kernel acts
// on, and no padding, output-only member, unused register or raw pointer. Two variants make the
// same call exactly when their records agree.
//
// A Sink offers
//   void value(uint8_t argument, uint64_t);    // must be equal
//   void address(uint8_t argument, uint64_t);  // as Kind::Address
//   void cookie(uint8_t argument, uint64_t);   // as Field::Type::Cookie
//   void bytes(uint8_t argument, uint64_t address, uint64_t length);  // may fault part of the way
//   bool done();                               // true ends the walk early
// reading.h describes a Memory.
#pragma once

#include <algorithm>
#include <cstdint>

#include "syscalls/abi/layouts.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/codec/reading.h"
#include "syscalls/codec/recorder.h"
#include "syscalls/codec/shapes.h"
#include "syscalls/codec/socket_inputs.h"
#include "syscalls/table/row.h"

namespace mvee::syscalls {
namespace codec {

template <class Recorder>
void record_field(const Recorder& out, const Field& field, uint64_t start,
                  const unsigned char* copy) {
  switch (field.type) {
    case Field::Type::None:
      return;
    case Field::Type::Data:
      if (field.size == 8) return out.value(load<uint64_t>(copy));
      if (field.size == 4) return out.value(load<uint32_t>(copy));
      if (field.size == 2) return out.value(load<uint16_t>(copy));
      return out.bytes(start, field.size);
    case Field::Type::Text:
      return out.text(start, copy, field.size);
    case Field::Type::Address:
      return out.address(load<uint64_t>(copy));
    case Field::Type::Cookie:
      return out.cookie(load<uint64_t>(copy));
  }
}

template <class Recorder>
void record_elements(const Recorder& out, const Call& call, const Arguments& values,
                     uint64_t count) {
  const Element& element = call.args[out.argument].element;
  RemoteArray elements(out.memory, values[out.argument], count, element.size);
  for (uint64_t i = 0; i < count && !out.done(); ++i) {
    const unsigned char* copy = elements.at(i);
    if (copy == nullptr) return out.value(kFaultMarker);
    const uint64_t start = values[out.argument] + i * element.size;
    record_shape(out, call, values, start, copy);
    for (const Field& field : element.fields) {
      record_field(out, field, start + field.offset, copy + field.offset);
    }
  }
}

template <class Recorder>
void record_bits(const Recorder& out, uint64_t start, uint64_t bits) {
  out.bytes(start, bits / 8);
  uint8_t last = 0;
  if (bits % 8 != 0 && out.read(start + bits / 8, last)) out.value(last & ((1U << bits % 8) - 1));
}

// A count that reaches beyond the address space makes most kernels fail at once, but others cut it
// down and write, so only the running kernel can excuse the bytes.
template <class Memory>
bool is_rejected_write(const Call& call, uint64_t count, [[maybe_unused]] Memory& memory) {
  if (count <= abi::kTransferMax || (call.number != nr::write && call.number != nr::pwrite64))
    return false;
  if constexpr (requires { memory.rejects_write_of(count); }) return memory.rejects_write_of(count);
  return false;
}

template <class Recorder>
void record_buffer(const Recorder& out, const Call& call, const Arguments& values) {
  const Argument& argument = call.args[out.argument];
  if (argument.flow == Flow::Out) return;
  const uint64_t start = values[out.argument];
  if (counts_bits(argument)) {
    return record_bits(out, start, bit_count(call, argument, values, out.memory));
  }
  const uint64_t count = element_count(call, argument, values, out.memory);
  if (is_rejected_write(call, count, out.memory)) return;
  const Element& element = argument.element;
  if (element.shape == Shape::Plain && element.fields[0].type == Field::Type::None) {
    return out.bytes(start, byte_length(argument, count));
  }
  record_elements(out, call, values, count);
}

template <class Recorder>
void record_strings(const Recorder& out, uint64_t start) {
  RemoteArray pointers(out.memory, start, UINT64_MAX, sizeof(uint64_t));
  for (uint64_t i = 0; !out.done(); ++i) {
    const unsigned char* entry = pointers.at(i);
    if (entry == nullptr) return out.value(kFaultMarker);
    const auto pointer = load<uint64_t>(entry);
    if (pointer == 0 || !out.string(pointer, abi::kArgumentStringMax)) return;
  }
}

template <class Recorder>
void record_signal_mask_pair(const Recorder& out, uint64_t start) {
  abi::SignalMaskPair pair;
  if (!out.read(start, pair)) return;
  out.presence(pair.mask);
  if (pair.mask == 0) return;
  out.value(pair.size);
  if (pair.size == abi::kSignalMaskSize) out.bytes(pair.mask, pair.size);
}

template <class Recorder>
void record_register(const Recorder& out, Kind kind, uint64_t value) {
  switch (kind) {
    case Kind::Unused:
      return;
    case Kind::Int:
    case Kind::Descriptor:
    case Kind::Directory:
    case Kind::ClosedDescriptor:
      return out.value(static_cast<uint32_t>(value));
    case Kind::Long:
      return out.value(value);
    case Kind::Address:
      return out.address(value);
    default:
      return out.presence(value);
  }
}

template <class Recorder>
void record_memory(const Recorder& out, const Call& call, const Arguments& values) {
  const Argument& argument = call.args[out.argument];
  const uint64_t start = values[out.argument];
  const uint64_t count = scalar(call, values, argument.count_argument);
  switch (argument.kind) {
    case Kind::String:
      out.string(start, std::min(argument.limit, abi::kPathMax));
      return;
    case Kind::Strings:
      return record_strings(out, start);
    case Kind::Buffer:
      return record_buffer(out, call, values);
    case Kind::SocketAddress:
      return record_socket_address(out, call.number, start, count);
    case Kind::IoVector:
      record_io_vector(out, argument.flow, start, count);
      return;
    case Kind::Message:
      record_message(out, call.number, argument.flow, start);
      return;
    case Kind::Messages:
      return record_messages(out, call.number, argument.flow, start, within_limit(argument, count));
    case Kind::SignalMask:
      if (count == abi::kSignalMaskSize) out.bytes(start, count);
      return;
    case Kind::SignalMaskPair:
      return record_signal_mask_pair(out, start);
    case Kind::EpollEvent:
      return out.bytes(start, sizeof(uint32_t));
    case Kind::Nested:
      return record_elements(out, call, values, 1);
    default:
      return;
  }
}

}  // namespace codec

// Gives `sink` the registers first, so that a difference in a length is found before the bytes.
template <class Memory, class Sink>
void walk_inputs(const Call& call, const Arguments& values, Memory& memory, Sink& sink) {
  using Recorder = codec::Recorder<Memory, Sink>;
  for (uint8_t i = 0; i < kMaxArguments; ++i) {
    codec::record_register(Recorder{memory, sink, i}, call.args[i].kind, values[i]);
  }
  for (uint8_t i = 0; i < kMaxArguments; ++i) {
    if (!is_followed(call.args[i].kind) || values[i] == 0) continue;
    if (sink.done()) return;
    codec::record_memory(Recorder{memory, sink, i}, call, values);
  }
}

}  // namespace mvee::syscalls
