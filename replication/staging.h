// While a call blocks, other threads run. If the kernel filled the program's own buffers meanwhile,
// they could see input in the leader that no follower has yet. So it fills copies, which are
// emptied under the run token. input_copies.h does the same for what the kernel reads.
#pragma once

#include "replication/address_map.h"
#include "syscalls/codec/outputs.h"

namespace mvee::replication {

// A thread's staging area. An output buffer that does not fit into its part is used in place.
inline constexpr uint64_t kStagingSize = uint64_t{4} << 20;
inline constexpr uint64_t kOutputRoom = kStagingSize / 2;
constexpr Range input_area(uint64_t staging) {
  return Range{kOutputRoom, kStagingSize}.shifted(staging);
}

// `Memory` also offers `write`, and `bool move(uint64_t to, uint64_t from, uint64_t size)`.
template <class Memory>
class Staging {
 public:
  Staging(const syscalls::Call& call, const syscalls::Arguments& args, uint64_t area,
          Memory& memory)
      : call_(call),
        original_(args),
        staged_(args),
        next_(area),
        end_(area + kOutputRoom),
        memory_(memory) {}

  static constexpr bool concerns(const syscalls::Argument& argument) {
    if (argument.flow == Flow::In) return false;
    // A shape's size is not in the row.
    return argument.kind == Kind::IoVector || argument.kind == Kind::Message ||
           (argument.kind == Kind::Buffer && argument.element.shape == syscalls::Shape::Plain);
  }

  // Returns the arguments for the kernel. What cannot be read is left for the kernel to refuse.
  const syscalls::Arguments& fill() {
    for (uint8_t index = 0; index < syscalls::kMaxArguments; ++index) {
      const syscalls::Argument& argument = call_.args[index];
      if (original_[index] == 0 || !concerns(argument)) continue;
      if (argument.kind == Kind::Buffer) stage_buffer(index);
      if (argument.kind == Kind::Message) stage_message(index);
      if (argument.kind == Kind::IoVector) {
        const uint64_t count = syscalls::codec::scalar(call_, original_, argument.count_argument);
        if (const uint64_t vector = flatten(original_[index], count)) {
          staged_[index] = vector;
          staged_[argument.count_argument] = 1;
        }
      }
    }
    return staged_;
  }

  // Returns the call's result, or -EFAULT if the program's buffers cannot take it.
  int64_t empty(int64_t result) {
    walk_outputs(call_, staged_, result, memory_, *this);
    return failed_ ? -EFAULT : result;
  }

  // The sink for walk_outputs.
  void span(uint8_t index, uint64_t address, uint64_t filled, uint64_t /*capacity*/) {
    const uint64_t offset = address - staged_[index];
    if (flat_.start != 0 && address == flat_.start) {
      scatter(filled);
    } else if (offset < sizes_[index]) {
      const uint64_t size = filled < sizes_[index] - offset ? filled : sizes_[index] - offset;
      failed_ |= !memory_.move(original_[index] + offset, address, size);
    }
  }

 private:
  using Kind = syscalls::Kind;
  using Flow = syscalls::Flow;
  using IoVector = syscalls::abi::IoVector;

  uint64_t take(uint64_t size) {
    if (size == 0 || size > end_ - next_) return 0;
    const uint64_t address = next_;
    next_ += align_up(size, 64);
    return address;
  }

  void stage_buffer(uint8_t index) {
    const syscalls::Argument& argument = call_.args[index];
    const uint64_t size = syscalls::codec::byte_length(
        argument, syscalls::codec::element_count(call_, argument, original_, memory_));
    const uint64_t copy = take(size);
    // An output that is copied back whole may have been filled only in part.
    const bool is_overwritten =
        argument.flow == Flow::Out && argument.fill == syscalls::Fill::Result;
    if (copy == 0 || (!is_overwritten && !memory_.move(copy, original_[index], size))) return;
    staged_[index] = copy;
    sizes_[index] = size;
  }

  void stage_message(uint8_t index) {
    syscalls::abi::MessageHeader header;
    if (!memory_.read(original_[index], &header, sizeof header)) return;
    const uint64_t copy = take(sizeof header);
    header.vectors = copy == 0 ? 0 : flatten(header.vectors, header.vector_count);
    if (header.vectors == 0) return;
    header.vector_count = 1;
    memory_.write(copy, &header, sizeof header);
    staged_[index] = copy;
    sizes_[index] = sizeof header;
  }

  // Returns a vector with one entry, or 0.
  uint64_t flatten(uint64_t vectors, uint64_t count) {
    const uint64_t vector = count <= syscalls::abi::kIoVectorMax ? take(sizeof(IoVector)) : 0;
    if (vector == 0) return 0;
    IoVector flat{next_, 0};
    for (uint64_t index = 0; index < count; ++index) {
      IoVector part;
      if (!memory_.read(vectors + index * sizeof part, &part, sizeof part) ||
          part.length > end_ - next_ - flat.length) {
        return 0;
      }
      flat.length += part.length;
    }
    if (take(flat.length) == 0) return 0;
    memory_.write(vector, &flat, sizeof flat);
    flat_ = {flat.base, flat.base + flat.length};
    parts_ = {vectors, vectors + count * sizeof(IoVector)};
    return vector;
  }

  void scatter(uint64_t filled) {
    uint64_t from = flat_.start;
    IoVector part;
    for (uint64_t at = parts_.start; at < parts_.end && filled != 0 && !failed_;
         at += sizeof part) {
      failed_ = !memory_.read(at, &part, sizeof part);
      const uint64_t size = filled < part.length ? filled : part.length;
      failed_ = failed_ || !memory_.move(part.base, from, size);
      from += size;
      filled -= size;
    }
  }

  const syscalls::Call& call_;
  const syscalls::Arguments& original_;
  syscalls::Arguments staged_;
  syscalls::Arguments sizes_{};
  Range flat_;
  Range parts_;
  uint64_t next_;
  uint64_t end_;
  Memory& memory_;
  bool failed_ = false;
};

}  // namespace mvee::replication
