// Blocks of 128 KiB and more. Each has a mapping of its own. mvee leaves a random gap between
// such mappings, and is slow to use an address again.
#pragma once

#include "loader/heap/directory.h"

namespace mvee::heap {

class LargeBlocks {
 public:
  // Reports unless `block` is the span's.
  static void check(const Span& span, const uint8_t* block) {
    if (span.first != block) report(Misuse::NotABlock);
    check_padding(block, span.size, kPadding);
  }

  [[gnu::noinline]] uint8_t* allocate(size_t size, size_t alignment, bool is_zeroed) {
    if (size > kLargest || alignment > kLargest || !directory.reserve()) return nullptr;
    const size_t length = length_for(kPageSize + alignment - kAlignment, size);
    Span* span = take_kept(length);
    const bool is_fresh = span == nullptr;
    if (is_fresh) {
      uint8_t* memory = map(length);
      if (memory == nullptr) return nullptr;
      span = spare_ != nullptr ? spare_ : directory.take<Span>();
      spare_ = span->next;
      span->memory = memory;
      span->length = length;
    }
    const uint64_t lowest = address_of(span->memory) + offset_in_page(size);
    uint8_t* block = reinterpret_cast<uint8_t*>(align_up(lowest, alignment));
    span->first = block;
    span->size = size;
    directory.enter(block, span);
    fill(block - kPadding, kPadding, filler());
    fill(block + size, kPadding, filler());
    if (is_zeroed) {
      if (!is_fresh) fill(block, size, 0);
    } else if (filler() != 0) {
      // Filling all of it would make memory resident that the program may never touch.
      fill(block, size < kFilled ? size : kFilled, filler());
    }
    return block;
  }

  [[gnu::noinline]] void release(Span& span) {
    directory.enter(span.first, nullptr);
    if (++releases_ <= kHabit || span.length > kKeptBytes / 4) return unmap(span);
    fill(span.first, span.size, filler());
    while (kept_count_ == kKept || kept_bytes_ + span.length > kKeptBytes) unmap(remove_kept(0));
    kept_[kept_count_++] = &span;
    kept_bytes_ += span.length;
  }

  // Null if the caller has to move the block.
  [[gnu::noinline]] static uint8_t* resize(Span& span, size_t size) {
    if (size > kLargest || size < span.size / 2) return nullptr;
    const size_t offset = span.first - span.memory;
    if (length_for(offset, size) > span.length) {
      const size_t length = length_for(offset, size + size / 8);
      if (!directory.reserve()) return nullptr;
      uint8_t* memory = memory_call(SYS_mremap, span.memory, span.length, length, MREMAP_MAYMOVE);
      if (memory == nullptr) return nullptr;
      directory.enter(span.first, nullptr);
      span.memory = memory;
      span.length = length;
      span.first = memory + offset;
      directory.enter(span.first, &span);
    }
    fill(span.first + size, (size < span.size ? span.size - size : 0) + kPadding, filler());
    span.size = size;
    return span.first;
  }

 private:
  static constexpr size_t kLargest = replication::kSliceSize;
  static constexpr size_t kPadding = 64;
  static constexpr size_t kFilled = Directory::kGranule;
  // A program that keeps freeing large blocks would spend its time in page faults, so after this
  // many some mappings are kept.
  static constexpr uint64_t kHabit = 32;
  static constexpr unsigned kKept = 16;
  static constexpr size_t kKeptBytes = size_t{32} << 20;

  static size_t length_for(size_t offset, size_t size) {
    return align_up(offset + (size < Directory::kGranule ? Directory::kGranule : size) + kPadding);
  }

  void unmap(Span& span) {
    memory_call(SYS_munmap, span.memory, span.length);
    span.next = spare_;
    spare_ = &span;
  }

  Span& remove_kept(unsigned index) {
    Span& span = *kept_[index];
    kept_bytes_ -= span.length;
    for (--kept_count_; index < kept_count_; ++index) kept_[index] = kept_[index + 1];
    return span;
  }

  // A follower leaves the two that were freed last in quarantine.
  Span* take_kept(size_t length) {
    for (unsigned index = 0; index + (is_leader() ? 0 : 2) < kept_count_; ++index) {
      if (kept_[index]->length - length <= length / 2) return &remove_kept(index);
    }
    return nullptr;
  }

  Span* spare_;
  Span* kept_[kKept];  // the oldest first
  unsigned kept_count_;
  size_t kept_bytes_;
  uint64_t releases_;
};

}  // namespace mvee::heap
