// Finds the memory that a call filled.
//
// The walk runs in the leader after the call, and in each follower with the leader's result and
// the follower's own memory, which is not yet updated and may be updated during the walk. So the
// number and order of spans depend only on compared inputs and the result, and a buffer comes
// before the length word that describes it. Only the leader's `filled` and a follower's `capacity`
// are meaningful: a follower stores the smaller of the two. The leader's `filled` can exceed its
// buffer, since the kernel reports the full length of an address that it has cut short.
//
// A Sink offers
//   void span(uint8_t argument, uint64_t address, uint64_t filled, uint64_t capacity);
// reading.h describes a Memory.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "syscalls/abi/layouts.h"
#include "syscalls/codec/reading.h"
#include "syscalls/table/row.h"

namespace mvee::syscalls {
namespace codec {

constexpr bool is_filled(When when, int64_t result) {
  const bool interrupted = result == -EINTR || abi::is_restart_code(result);
  switch (when) {
    case When::Success:
      return result >= 0;
    case When::Positive:
      return result > 0;
    case When::Interrupted:
      return interrupted;
    case When::Always:
      return true;
    case When::SuccessOrInterrupted:
      return result >= 0 || interrupted;
    case When::SuccessOrTooSmall:
      return result >= 0 || result == -EOVERFLOW || result == -ERANGE || result == -E2BIG;
  }
  return false;
}

// Finds the spans of one argument.
template <class Memory, class Sink>
class SpanFinder {
 public:
  SpanFinder(Memory& memory, Sink& sink, uint8_t index)
      : memory_(memory), sink_(sink), index_(index) {}

  void find(const Call& call, const Arguments& values, int64_t result) {
    const Argument& argument = call.args[index_];
    const uint64_t start = values[index_];
    const uint64_t count = scalar(call, values, argument.count_argument);
    const uint64_t done = result > 0 ? static_cast<uint64_t>(result) : 0;
    if (argument.kind == Kind::Messages) return messages(argument.flow, start, done);
    if (argument.flow == Flow::In || !is_filled(argument.when, result)) return;
    switch (argument.kind) {
      case Kind::Buffer:
        if (argument.element.shape == Shape::AddressLength &&
            values[argument.count_argument] == 0) {
          return;
        }
        if (argument.element.shape == Shape::FileHandle) return file_handle(start, result);
        if (argument.element.shape == Shape::ExtentMap) return extent_map(start, result);
        if (argument.element.shape == Shape::SelfSized && argument.flow == Flow::Out) {
          return self_sized(start, count);
        }
        return buffer(argument, start, element_count(call, argument, values, memory_), done);
      case Kind::IoVector:
        return io_vector(start, count, done, false);
      case Kind::Message:
        return message(start, done, false);
      case Kind::EpollEvents:
        return span(start, done * abi::kEpollEventSize, count * abi::kEpollEventSize);
      case Kind::Nested:
        if (argument.element.shape == Shape::InterfaceList) return interface_list(start);
        if (argument.element.shape == Shape::AttributeValue) return attribute_value(start, done);
        return;
      default:
        return;
    }
  }

 private:
  void span(uint64_t start, uint64_t filled, uint64_t capacity) {
    sink_.span(index_, start, std::min(filled, capacity), capacity);
  }
  void whole(uint64_t start, uint64_t size) { span(start, size, size); }

  void buffer(const Argument& argument, uint64_t start, uint64_t room, uint64_t result) {
    const uint64_t filled = argument.fill == Fill::Result ? std::min(result, room) : room;
    span(start, byte_length(argument, filled), byte_length(argument, room));
  }

  // With `every_entry`, the spans do not depend on `total`, which a follower may not know yet.
  void io_vector(uint64_t start, uint64_t count, uint64_t total, bool every_entry) {
    if (count > abi::kIoVectorMax) return;
    RemoteArray entries(memory_, start, count, sizeof(abi::IoVector));
    for (uint64_t i = 0; i < count && (every_entry || total != 0); ++i) {
      const unsigned char* entry = entries.at(i);
      if (entry == nullptr) return;
      const auto vector = load<abi::IoVector>(entry);
      if (vector.base != 0 && vector.length != 0) span(vector.base, total, vector.length);
      total -= std::min(total, vector.length);
    }
  }

  // The header holds the variant's own pointers, so only its lengths and flags are copied.
  void message(uint64_t start, uint64_t total, bool every_entry) {
    using Header = abi::MessageHeader;
    Header header;
    if (!fetch(memory_, start, header)) return;
    io_vector(header.vectors, header.vector_count, total, every_entry);
    if (header.name != 0) {
      const auto length = static_cast<uint32_t>(header.name_length);
      whole(header.name, std::min<uint64_t>(length, abi::kSocketAddressMax));
      whole(start + offsetof(Header, name_length), sizeof(header.name_length));
    }
    if (header.control != 0) whole(header.control, header.control_length);
    whole(start + offsetof(Header, control_length),
          sizeof(header.control_length) + sizeof(header.flags));
  }

  void messages(Flow flow, uint64_t start, uint64_t count) {
    using Header = abi::MultiMessageHeader;
    for (uint64_t i = 0; i < count; ++i, start += sizeof(Header)) {
      const uint64_t length_address = start + offsetof(Header, length);
      uint32_t length = 0;
      if (flow != Flow::In && fetch(memory_, length_address, length)) message(start, length, true);
      whole(length_address, sizeof(length));
    }
  }

  void file_handle(uint64_t start, int64_t result) {
    abi::FileHandleHeader header;
    if (!fetch(memory_, start, header)) return;
    if (result >= 0) whole(start + sizeof(header), header.length);
    whole(start, sizeof(header));
  }

  // The header also comes back with EBADR, to say which flags are unknown.
  void extent_map(uint64_t start, int64_t result) {
    abi::ExtentMap map;
    if (!fetch(memory_, start, map)) return;
    if (result >= 0) {
      span(start + sizeof(map), map.mapped * abi::kExtentSize, map.capacity * abi::kExtentSize);
    }
    whole(start, sizeof(map));
  }

  void self_sized(uint64_t start, uint64_t capacity) {
    uint32_t size = 0;
    span(start, fetch(memory_, start, size) ? size : 0, capacity);
  }

  void interface_list(uint64_t start) {
    abi::InterfaceList list;
    if (!fetch(memory_, start, list)) return;
    if (list.buffer != 0) whole(list.buffer, list.length < 0 ? 0 : list.length);
    whole(start, sizeof(list.length));
  }

  void attribute_value(uint64_t start, uint64_t result) {
    abi::AttributeValue attribute;
    if (fetch(memory_, start, attribute) && attribute.value != 0) {
      span(attribute.value, result, attribute.size);
    }
  }

  Memory& memory_;
  Sink& sink_;
  uint8_t index_;
};

}  // namespace codec

// `result` is the leader's, and may be one of the kernel's restart codes.
template <class Memory, class Sink>
void walk_outputs(const Call& call, const Arguments& values, int64_t result, Memory& memory,
                  Sink& sink) {
  for (uint8_t i = 0; i < kMaxArguments; ++i) {
    if (!is_followed(call.args[i].kind) || values[i] == 0) continue;
    codec::SpanFinder<Memory, Sink>(memory, sink, i).find(call, values, result);
  }
}

// The address of the signal mask that holds while the call blocks, or 0.
template <class Memory>
uint64_t temporary_mask(const Call& call, const Arguments& values, Memory& memory) {
  for (uint8_t i = 0; i < kMaxArguments; ++i) {
    const Argument& argument = call.args[i];
    abi::SignalMaskPair pair{values[i], values[argument.count_argument]};
    if (values[i] == 0) continue;
    if (argument.kind == Kind::SignalMask ||
        (argument.kind == Kind::SignalMaskPair && codec::fetch(memory, values[i], pair))) {
      return pair.size == abi::kSignalMaskSize ? pair.mask : 0;
    }
  }
  return 0;
}

}  // namespace mvee::syscalls
