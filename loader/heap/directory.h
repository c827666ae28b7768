// The heap's records. They lie in mappings of their own, where no overflow of a block reaches them,
// and a pointer leads to its record by its address alone.
#pragma once

#include "loader/heap/basics.h"

namespace mvee::heap {

struct Pool;

// A slab of equal slots, or one large block.
struct alignas(64) Span {
  uint8_t* first;  // slot, or the large block
  Pool* pool;      // null for a large block
  uint32_t* states;
  uint64_t reciprocal;  // of the stride, scaled by 2^40
  uint32_t stride;
  uint32_t prepared;   // slots that have been filled and put on the list
  uint32_t next_free;  // the head of that list, counted from 1
  uint32_t taken;      // slots that are live or in quarantine
  uint32_t slots;
  enum class Role : uint8_t { Full, Open, Waiting, Idle } role;
  Span* next;

  uint8_t* memory;  // where the slab or the mapping begins
  size_t length;    // of a large block's mapping
  size_t size;      // of a large block
};

class Directory {
 public:
  // Slabs are made of whole granules, and no two large blocks begin in the same one.
  static constexpr size_t kGranule = size_t{128} << 10;

  [[nodiscard]] Span* find(const void* pointer) const {
    Span* const* leaf = leaves_[leaf_index(pointer)];
    return leaf == nullptr ? nullptr : leaf[address_of(pointer) / kGranule % kEntries];
  }

  // Precondition: `reserve` has succeeded.
  void enter(const void* pointer, Span* span) {
    Span**& leaf = leaves_[leaf_index(pointer)];
    if (leaf == nullptr) leaf = take<Span*>(kEntries);
    leaf[address_of(pointer) / kGranule % kEntries] = span;
  }

  // Makes sure of room for all the records of one more slab or block.
  [[nodiscard]] bool reserve() {
    constexpr size_t kEnough = size_t{256} << 10;
    constexpr size_t kMapping = size_t{8} << 20;
    if (left_ >= kEnough) return true;
    uint8_t* memory = map_sparse(kMapping);
    if (memory == nullptr) return false;
    next_ = memory;
    left_ = kMapping;
    return true;
  }

  // Zeroed, and never given back. Precondition: `reserve` has succeeded.
  template <class T>
  T* take(size_t count = 1) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a leaf is an array of pointers
    const size_t size = align_up(count * sizeof(T), alignof(Span));
    left_ -= size;
    return reinterpret_cast<T*>((next_ += size) - size);
  }

 private:
  static constexpr size_t kEntries = 8192;
  static_assert(kEntries * kEntries * kGranule == replication::kSliceSize);

  static size_t leaf_index(const void* pointer) {
    return address_of(pointer) / (kEntries * kGranule) % kEntries;
  }

  uint8_t* next_;
  size_t left_;
  Span** leaves_[kEntries];
};

extern Directory directory;

}  // namespace mvee::heap
