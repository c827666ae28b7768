// The words with which a row describes its arguments.
#pragma once

#include <cstdint>

#include "syscalls/abi/layouts.h"
#include "syscalls/table/row.h"

namespace mvee::syscalls::table {

// Registers. Choose by the type in the kernel's definition of the call, not by the C library's.
inline constexpr Argument kUnused{};
constexpr Argument int32(const char* name) { return {name, Kind::Int}; }
constexpr Argument int64(const char* name) { return {name, Kind::Long}; }
constexpr Argument size(const char* name) { return {name, Kind::Long}; }
constexpr Argument descriptor(const char* name = "fd") { return {name, Kind::Descriptor}; }
constexpr Argument directory(const char* name = "dirfd") { return {name, Kind::Directory}; }
constexpr Argument closed(const char* name) { return {name, Kind::ClosedDescriptor}; }
constexpr Argument address(const char* name = "addr") { return {name, Kind::Address}; }
constexpr Argument pointer(const char* name) { return {name, Kind::Pointer}; }
// The kernel answers EINVAL to any larger value, before it does anything.
constexpr Argument int32_up_to(const char* name, uint32_t largest) {
  return {.name = name, .kind = Kind::Int, .limit = largest};
}
inline constexpr Argument kFlags = int32("flags");

// Strings.
constexpr Argument string(const char* name, uint64_t limit = abi::kPathMax) {
  return {.name = name, .kind = Kind::String, .limit = limit};
}
constexpr Argument path(const char* name = "path") { return string(name); }
constexpr Argument strings(const char* name) { return {name, Kind::Strings}; }

// The members of a structure that the kernel reads.
constexpr Field data_at(uint16_t offset, uint8_t size) { return {Field::Type::Data, size, offset}; }
constexpr Field text_at(uint16_t offset, uint8_t size) { return {Field::Type::Text, size, offset}; }
constexpr Field address_at(uint16_t offset) { return {Field::Type::Address, 8, offset}; }
constexpr Field cookie_at(uint16_t offset) { return {Field::Type::Cookie, 8, offset}; }
constexpr Element shaped(Shape shape, uint16_t size) { return {.size = size, .shape = shape}; }

// One structure.
constexpr Argument in(const char* name, Element element) {
  return {.name = name, .kind = Kind::Buffer, .element = element};
}
constexpr Argument out(const char* name, Element element, When when = When::Success) {
  return {.name = name, .kind = Kind::Buffer, .flow = Flow::Out, .when = when, .element = element};
}
constexpr Argument in_out(const char* name, Element element, When when = When::Success) {
  Argument argument = out(name, element, when);
  argument.flow = Flow::InOut;
  return argument;
}
constexpr Argument nested(const char* name, Flow flow, Element element, uint8_t size_argument = 0) {
  return {.name = name,
          .kind = Kind::Nested,
          .flow = flow,
          .count_argument = size_argument,
          .element = element};
}

// Where the length of an array comes from, and what the kernel does with one that is too large.
struct Capacity {
  Count count;
  uint8_t argument;
  uint64_t limit = INT64_MAX;
  bool clamped = false;

  [[nodiscard]] constexpr Capacity rejected_above(uint64_t largest) const {
    return {count, argument, largest, false};
  }
  [[nodiscard]] constexpr Capacity clamped_to(uint64_t largest) const {
    return {count, argument, largest, true};
  }
};
constexpr Capacity capacity_in(uint8_t argument) { return {Count::Argument, argument}; }
constexpr Capacity capacity_behind(uint8_t argument) { return {Count::Pointee, argument}; }

// Makes an array of what `in`, `out` or `in_out` describes.
constexpr Argument array(Argument argument, Capacity capacity, Fill fill = Fill::Whole) {
  argument.count = capacity.count;
  argument.count_argument = capacity.argument;
  argument.limit = capacity.limit;
  argument.clamped = capacity.clamped;
  argument.fill = capacity.count == Count::Pointee ? Fill::Pointee : fill;
  return argument;
}
constexpr Argument in_bytes(const char* name, Capacity capacity) {
  return array(in(name, {}), capacity);
}
// As long as the result says, unless a length word does. A capacity is never too large to fill.
constexpr Argument out_bytes(const char* name, Capacity capacity, Fill fill = Fill::Result) {
  if (capacity.limit == INT64_MAX) capacity = capacity.clamped_to(abi::kTransferMax);
  return array(out(name, {}), capacity, fill);
}
// A structure that grows between kernel versions, and so is passed with its size.
constexpr Argument extensible(const char* name, uint8_t size_argument) {
  return in_bytes(name, capacity_in(size_argument).rejected_above(abi::kPageSize));
}
constexpr Argument with_prefix(uint8_t bytes, Argument argument) {
  argument.prefix = bytes;
  return argument;
}

// Kinds with code of their own in the codec.
constexpr Argument counted(const char* name, Kind kind, Flow flow, uint8_t count_argument) {
  return {name, kind, flow, Count::Argument, count_argument};
}
constexpr Argument io_vector(Flow flow, uint8_t count_argument) {
  return counted("iov", Kind::IoVector, flow, count_argument);
}
constexpr Argument socket_address(uint8_t length_argument) {
  return counted("addr", Kind::SocketAddress, Flow::In, length_argument);
}
constexpr Argument signal_mask(uint8_t size_argument) {
  return counted("sigmask", Kind::SignalMask, Flow::In, size_argument);
}

// Structures that several families use.
inline constexpr Element kInt{4};
inline constexpr Element kLong{8};
inline constexpr Element kTimespec{16};
inline constexpr Element kTimeval{16};
inline constexpr Element kResourceUsage{144};
inline constexpr Element kSignalSet{abi::kSignalMaskSize};
inline constexpr Element kSignalInfo{128};

}  // namespace mvee::syscalls::table
