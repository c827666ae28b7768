// Chooses addresses for mappings, downwards from a random start as the kernel does.
//
// The allocator only proposes. Each proposal is tried with MAP_FIXED_NOREPLACE, so the kernel stays
// the one authority on what is occupied and this state can be a few words that both monitors share.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include "replication/address_map.h"

namespace mvee::replication {

class Allocator {
 public:
  Allocator() = default;
  // With a seed, it leaves random gaps and goes through the whole room before it uses any again.
  explicit Allocator(Range room, uint64_t seed = 0)
      : room_(room), next_(room.end), lowest_(room.end), seed_(seed) {}

  // Everything that was ever handed out lies in here.
  [[nodiscard]] Range used() const { return {lowest_, room_.end}; }
  [[nodiscard]] Range room() const { return room_; }

  // `map_at(address)` returns what mmap does; -EEXIST asks for another proposal.
  template <class MapAt>
  int64_t place(uint64_t length, uint64_t alignment, MapAt&& map_at) {
    if (length > room_.size()) return -ENOMEM;
    length = align_up(length);
    if (Range* hole = alignment == kPageSize && !leaves_gaps() ? best_hole(length) : nullptr) {
      const int64_t result = map_at(hole->end - length);
      if (result >= 0) hole->end -= length, ++count_;
      if (result != -EEXIST) return result;
      *hole = {};
    }
    uint64_t below = next_;
    if (leaves_gaps()) {
      // An offset that leads into a large neighbour in one variant must miss it in the others.
      constexpr uint64_t kMiB = 1 << 20;
      const uint64_t widest =
          std::max(std::clamp(512 * length, 4 * kMiB, 256 * kMiB), 64 * alignment);
      below -= (1 + mix(seed_ += 2) % (widest / alignment)) * alignment;
    }
    uint64_t stride = length;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (below < room_.start + length + alignment || below > room_.end) {
        below = room_.end;
        stride = length;
      }
      const uint64_t address = align_down(below - length, alignment);
      if (address < room_.start) break;
      const int64_t result = map_at(address);
      if (result >= 0) {
        ++count_;
        next_ = address;
        if (address < lowest_) lowest_ = address;
      }
      if (result != -EEXIST) return result;
      below = stride < below ? below - stride : 0;
      stride += stride / 2;
    }
    return -ENOMEM;
  }

  // Reusing freed room keeps the number of mappings and page tables as low as it is natively.
  void release(uint64_t address, uint64_t length) {
    if (!used().contains(address, length)) return;
    if (count_ > 0) --count_;
    if (leaves_gaps()) return;
    Range freed{address, address + align_up(length)};
    Range* smallest = holes_.data();
    for (Range& hole : holes_) {
      if (hole.size() != 0 && hole.start <= freed.end && freed.start <= hole.end) {
        if (hole.start < freed.start) freed.start = hole.start;
        if (hole.end > freed.end) freed.end = hole.end;
        hole = {};
      }
      if (hole.size() < smallest->size()) smallest = &hole;
    }
    if (freed.start <= next_) {
      if (freed.end > next_) next_ = freed.end;
    } else if (freed.size() > smallest->size()) {
      *smallest = freed;
    }
  }

 private:
  static constexpr int kAttempts = 200;
  // Only neighbours count as one towards the kernel's limit of some 65,000 mappings.
  static constexpr uint64_t kMostApart = 16384;

  [[nodiscard]] bool leaves_gaps() const { return seed_ != 0 && count_ < kMostApart; }

  Range* best_hole(uint64_t length) {
    Range* best = nullptr;
    for (Range& hole : holes_) {
      const bool fits = hole.size() >= length && room_.contains(hole.start, hole.size());
      if (fits && (best == nullptr || hole.size() < best->size())) best = &hole;
    }
    return best;
  }

  Range room_;
  uint64_t next_ = 0;
  uint64_t lowest_ = 0;
  uint64_t seed_ = 0;
  uint64_t count_ = 0;  // of mappings, roughly
  std::array<Range, 32> holes_{};
};

// The kernel aligns some mappings so that they can use huge pages. And it takes most hints, so
// runtimes ask for aligned memory by an aligned hint, and keep trying until they have got some.
constexpr uint64_t alignment_for(uint64_t length, uint64_t hint = 0) {
  constexpr uint64_t kHugePage = uint64_t{2} << 20;
  if (length % kHugePage == 0) return kHugePage;
  const uint64_t both = hint | length;
  return hint == 0 || both % kPageSize != 0 ? kPageSize : both & -both;
}

}  // namespace mvee::replication
