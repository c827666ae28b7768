// What the walkers share: reading a variant's memory in batches, and the length of a buffer.
//
// A Memory offers
//   bool read(uint64_t address, void* out, size_t size);
//   int64_t string_length(uint64_t address, size_t limit);
//     // `limit` if unterminated, -1 on a fault
// and may offer
//   uint64_t descriptor_table_size();  // the leader's FDSize, at which select stops reading
//   bool rejects_write_of(uint64_t count);  // whether writing that much from address 0 is EFAULT
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "syscalls/abi/layouts.h"
#include "syscalls/table/row.h"

namespace mvee::syscalls {

// Stands in a record where the kernel would fail with EFAULT.
inline constexpr uint64_t kFaultMarker = 0xfa17'fa17'fa17'fa17;
// Stands in a record for an array that the kernel rejects as a whole.
inline constexpr uint64_t kRejectedMarker = 0xbad0'bad0'bad0'bad0;

namespace codec {

// Few reads matter to GHUMVEE, where each is a system call, and small frames to IP-MON.
inline constexpr size_t kBatchSize = 512;

template <class T, class Memory>
bool fetch(Memory& memory, uint64_t address, T& out) {
  return memory.read(address, &out, sizeof(T));
}

template <class T>
T load(const unsigned char* bytes) {
  T value;
  __builtin_memcpy(&value, bytes, sizeof(T));
  return value;
}

// An array in a variant, read a batch at a time.
template <class Memory>
class RemoteArray {
 public:
  // Precondition: element_size <= kBatchSize.
  RemoteArray(Memory& memory, uint64_t address, uint64_t count, uint64_t element_size)
      : memory_(memory), address_(address), count_(count), element_size_(element_size) {}

  // A copy of the element, valid until the next call; null if it cannot be read.
  const unsigned char* at(uint64_t index) {
    if (index - first_ >= held_ && !refill(index)) return nullptr;
    return batch_ + (index - first_) * element_size_;
  }

 private:
  bool refill(uint64_t index) {
    const uint64_t start = address_ + index * element_size_;
    first_ = index;
    held_ = std::min(count_ - index, kBatchSize / element_size_);
    if (memory_.read(start, batch_, held_ * element_size_)) return true;
    // A batch touches at most two pages, and the first may still be readable.
    const uint64_t in_first_page = (abi::kPageSize - start % abi::kPageSize) / element_size_;
    held_ = in_first_page < held_ ? in_first_page : 0;
    if (held_ != 0 && !memory_.read(start, batch_, held_ * element_size_)) held_ = 0;
    return held_ != 0;
  }

  Memory& memory_;
  uint64_t address_;
  uint64_t count_;
  uint64_t element_size_;
  uint64_t first_ = 0;
  uint64_t held_ = 0;
  unsigned char batch_[kBatchSize];
};

// A scalar argument as the kernel sees it.
constexpr uint64_t scalar(const Call& call, const Arguments& values, uint8_t index) {
  return call.args[index].kind == Kind::Long ? values[index] : static_cast<uint32_t>(values[index]);
}

// Zero where the kernel rejects the count before it touches the buffer.
constexpr uint64_t within_limit(const Argument& argument, uint64_t count) {
  if (count <= argument.limit) return count;
  return argument.clamped ? argument.limit : 0;
}

constexpr bool counts_bits(const Argument& argument) {
  return argument.count == Count::Bits || argument.count == Count::NodeBits;
}

template <class Memory>
uint64_t bit_count(const Call& call, const Argument& argument, const Arguments& values,
                   [[maybe_unused]] Memory& memory) {
  const uint64_t stated = scalar(call, values, argument.count_argument);
  if (argument.count == Count::NodeBits) return within_limit(argument, stated - 1);
  const uint64_t bits = within_limit(argument, stated);
  // Old programs pass their descriptor limit with a set of ordinary size, and get away with it.
  if constexpr (requires { memory.descriptor_table_size(); }) {
    if (bits > abi::kDescriptorSetBits) {
      return std::min<uint64_t>(bits, memory.descriptor_table_size());
    }
  }
  return bits;
}

// How many elements a Kind::Buffer has room for.
template <class Memory>
uint64_t element_count(const Call& call, const Argument& argument, const Arguments& values,
                       Memory& memory) {
  uint32_t word = 0;
  switch (argument.count) {
    case Count::One:
      return 1;
    case Count::Argument:
      return within_limit(argument, scalar(call, values, argument.count_argument));
    case Count::Pointee:
      if (!fetch(memory, values[argument.count_argument], word) || word > INT32_MAX) return 0;
      return within_limit(argument, word);
    case Count::Bits:
    case Count::NodeBits:
      return (bit_count(call, argument, values, memory) + 63) / 64 * 8 / argument.element.size;
    case Count::Pages:
      return (within_limit(argument, scalar(call, values, argument.count_argument)) +
              abi::kPageSize - 1) /
             abi::kPageSize;
    case Count::Capabilities:
      if (!fetch(memory, values[argument.count_argument], word)) return 0;
      if (word == abi::kCapabilityVersion1) return 1;
      return word == abi::kCapabilityVersion2 || word == abi::kCapabilityVersion3 ? 2 : 0;
  }
  return 0;
}

// No call transfers more than kTransferMax bytes, whatever it is asked for.
constexpr uint64_t byte_length(const Argument& argument, uint64_t count) {
  return std::min(argument.prefix + std::min(count, abi::kTransferMax) * argument.element.size,
                  abi::kTransferMax);
}

}  // namespace codec
}  // namespace mvee::syscalls
