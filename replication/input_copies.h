// Another thread could change a call's input after it was compared, and before the kernel has read
// it. Where that can happen the kernel gets copies. They have the structure of the originals, so
// they give the same canonical record, and they fault where the originals do.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <utility>

#include "replication/address_map.h"
#include "syscalls/codec/reading.h"

namespace mvee::replication {

// `Memory` is as for Staging.
template <class Memory>
class InputCopies {
 public:
  // The copies fault rightly only if nothing is mapped behind `area`.
  InputCopies(const syscalls::Call& call, const syscalls::Arguments& args, Range area,
              Memory& memory)
      : call_(call),
        original_(args),
        copied_(args),
        free_(area),
        edge_(area.end),
        memory_(memory) {}

  static constexpr bool concerns(const syscalls::Call& call) {
    return std::ranges::any_of(call.args, [&](const auto& each) { return concerns(call, each); });
  }

  // False if the area is too small.
  bool fill() {
    for (uint8_t index = 0; index < syscalls::kMaxArguments; ++index) {
      if (original_[index] != 0 && concerns(call_, call_.args[index])) {
        copied_[index] = copy_argument(call_.args[index], original_[index]);
      }
    }
    return !has_overflowed_;
  }

  [[nodiscard]] bool has_faulted() const { return has_faulted_; }

  // For the kernel. Before fill() they are the program's own.
  [[nodiscard]] const syscalls::Arguments& arguments() const { return copied_; }

  // sendmmsg stores how much of each message it has sent. Returns the call's result.
  int64_t finish(int64_t result) {
    if (call_.args[1].kind != Kind::Messages || copied_[1] == original_[1]) return result;
    for (int64_t index = 0; index < result; ++index) {
      const uint64_t offset = index * sizeof(Messages) + offsetof(Messages, length);
      if (!memory_.move(original_[1] + offset, copied_[1] + offset, sizeof(uint32_t))) {
        return index > 0 ? index : -EFAULT;
      }
    }
    return result;
  }

 private:
  using Kind = syscalls::Kind;
  using Shape = syscalls::Shape;
  using IoVector = syscalls::abi::IoVector;
  using Messages = syscalls::abi::MultiMessageHeader;

  static constexpr bool concerns(const syscalls::Call& call, const syscalls::Argument& argument) {
    if (argument.flow != syscalls::Flow::In) return false;
    switch (argument.kind) {
      case Kind::String:
        return call.effect || call.may_block;
      case Kind::Strings:
      case Kind::SocketAddress:
      case Kind::IoVector:
      case Kind::Message:
      case Kind::Messages:
        return true;
      case Kind::Buffer:
        // A call without an effect has only timeouts and the like.
        return call.effect && (argument.element.shape == Shape::Plain ||
                               argument.element.shape == Shape::FileTimes ||
                               argument.element.shape == Shape::FileHandle);
      default:
        return false;
    }
  }

  uint64_t copy_argument(const syscalls::Argument& argument, uint64_t address) {
    namespace codec = syscalls::codec;
    const uint64_t count = codec::scalar(call_, original_, argument.count_argument);
    switch (argument.kind) {
      case Kind::String:
        return copy_string(address, std::min(argument.limit, syscalls::abi::kPathMax));
      case Kind::Strings:
        return copy_strings(address);
      case Kind::SocketAddress:
        return copy(address, std::min(count, syscalls::abi::kSocketAddressMax));
      case Kind::IoVector:
        return copy_vector(address, count);
      case Kind::Message:
        return copy_messages(address, 1, sizeof(syscalls::abi::MessageHeader));
      case Kind::Messages:
        return copy_messages(address, codec::within_limit(argument, count), sizeof(Messages));
      default:
        if (argument.element.shape == Shape::FileHandle) {
          return copy(address, argument.element.size + syscalls::abi::kFileHandleMax);
        }
        return copy(address,
                    codec::byte_length(argument,
                                       codec::element_count(call_, argument, original_, memory_)));
    }
  }

  static constexpr bool can_be_mapped(uint64_t address) {
    return address >= kPageSize && address < kUserSpaceEnd;
  }

  uint64_t copy(uint64_t address, uint64_t size) {
    if (size == 0 || !can_be_mapped(address)) return address;
    // O_DIRECT depends on the alignment.
    const uint64_t bits = address | size | kPageSize;
    const uint64_t place = align_up(free_.start, std::max<uint64_t>(bits & -bits, 16));
    if (!free_.contains(place, size)) {
      has_overflowed_ = true;
      return 0;
    }
    if (!memory_.move(place, address, size)) return copy_to_edge(address, size);
    free_.start = place + size;
    return place;
  }

  // What can be read goes to the very end of the area. The kernel stops at its first fault.
  uint64_t copy_to_edge(uint64_t address, uint64_t size) {
    if (std::exchange(has_faulted_, true)) return edge_;
    uint64_t readable = 0;
    for (uint8_t byte = 0; readable < size && memory_.read(address + readable, &byte, 1);) {
      readable = std::min(align_up(address + readable + 1) - address, size);
    }
    if (memory_.move(edge_ - readable, address, readable)) free_.end -= readable;
    return free_.end;
  }

  uint64_t copy_string(uint64_t address, uint64_t limit) {
    if (!can_be_mapped(address)) return address;
    const auto length = static_cast<uint64_t>(memory_.string_length(address, limit));
    return copy(address, length < limit ? length + 1 : limit);
  }

  // Copies an array, and lets `redirect` change the pointers in each element of the copy.
  template <class Element, class Redirect>
  uint64_t copy_array(uint64_t address, uint64_t count, uint64_t stride, Redirect&& redirect) {
    const uint64_t place = copy(address, count * stride);
    for (uint64_t index = 0; index < count && place != address && !has_overflowed_; ++index) {
      Element element;
      if (!memory_.read(place + index * stride, &element, sizeof element)) break;
      redirect(element, index);
      memory_.write(place + index * stride, &element, sizeof element);
    }
    return place;
  }

  uint64_t copy_strings(uint64_t address) {
    uint64_t count = 0;
    for (uint64_t pointer = 0; count * sizeof pointer < free_.size() &&
                               memory_.read(address + count * sizeof pointer, &pointer, 8) &&
                               pointer != 0;) {
      ++count;
    }
    return copy_array<uint64_t>(address, count + 1, 8, [&](uint64_t& pointer, uint64_t index) {
      pointer = index == count ? 0 : copy_string(pointer, syscalls::abi::kArgumentStringMax);
    });
  }

  uint64_t copy_vector(uint64_t address, uint64_t count) {
    if (count > syscalls::abi::kIoVectorMax) return address;
    uint64_t room = syscalls::abi::kTransferMax;
    return copy_array<IoVector>(address, count, sizeof(IoVector), [&](IoVector& part, uint64_t) {
      const uint64_t size = part.length > INT64_MAX ? 0 : std::min(part.length, room);
      part.base = copy(part.base, size);
      room -= size;
    });
  }

  uint64_t copy_messages(uint64_t address, uint64_t count, uint64_t stride) {
    using Header = syscalls::abi::MessageHeader;
    return copy_array<Header>(address, count, stride, [&](Header& header, uint64_t) {
      if (header.name_length < 0 || header.control_length > INT32_MAX) return;
      header.name = copy(header.name,
                         std::min<uint64_t>(header.name_length, syscalls::abi::kSocketAddressMax));
      header.control = copy(header.control, header.control_length);
      header.vectors = copy_vector(header.vectors, header.vector_count);
    });
  }

  const syscalls::Call& call_;
  const syscalls::Arguments& original_;
  syscalls::Arguments copied_;
  Range free_;
  uint64_t edge_;
  Memory& memory_;
  bool has_overflowed_ = false;
  bool has_faulted_ = false;
};

}  // namespace mvee::replication
