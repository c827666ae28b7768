// Blocks below 128 KiB. Each size has a pool of slabs, whose slots are handed out in random order.
//
// The leader is compact: its slabs lie back to back, and a pool fills one at a time. Its slots are
// a little longer, and a block begins at one end or the other, by turns. So gaps are random, and a
// dangling pointer is out of step with the block that comes next.
//
// A follower is sparse: its slabs lie apart in random order, and a pool takes turns among several,
// so that blocks which are made one after another are never neighbours. A freed slot waits in
// quarantine until many more of its size have been freed.
#pragma once

#include "loader/heap/directory.h"

namespace mvee::heap {

inline constexpr size_t kLargeBlock = Directory::kGranule;

struct Pool {
  static constexpr unsigned kLanes = 4;

  Span* open[kLanes];
  uint32_t turn;
  uint32_t lane_mask;
  uint64_t* quarantine;  // each entry is a Span and the index of a slot
  uint32_t quarantine_mask;
  uint32_t quarantine_turn;
  uint32_t capacity;  // more than any of its blocks' size, so that each has padding
  uint32_t gap;       // what the leader adds to that
  Span* waiting;      // slabs that have room, but are not open
};

// What is recorded for a slot: a live block's offset and size, or else a link to the next free
// slot.
struct SlotState {
  static constexpr uint32_t kLive = 1U << 31;
  static constexpr uint32_t kShifted = 1U << 30;  // the next block is to begin after the gap
  static constexpr uint32_t kLink = 0xffff;
  static constexpr unsigned kSizeBits = 17;

  static uint32_t live(size_t offset, size_t size) {
    return static_cast<uint32_t>(kLive | offset / kAlignment << kSizeBits | size);
  }
  static size_t offset(uint32_t state) { return ((state & ~kLive) >> kSizeBits) * kAlignment; }
  static size_t size(uint32_t state) { return state % (1U << kSizeBits); }
};

// A live block in a slab.
struct Slot {
  // Reports anything else.
  Slot(Span& in, uint8_t* pointer) : slab(in), block(pointer) {
    const uint64_t distance = address_of(block) - address_of(slab.first);
    if (distance >= uint64_t{slab.prepared} * slab.stride) report(Misuse::NotABlock);
    index = static_cast<uint32_t>(distance * slab.reciprocal >> 40);
    offset = distance - uint64_t{index} * slab.stride;
    const uint32_t state = slab.states[index];
    size = SlotState::size(state);
    if (state != SlotState::live(offset, size) || offset % kAlignment != 0) {
      report(Misuse::NotABlock);
    }
    check_padding(block, size, slab.stride - offset - size);
  }

  Span& slab;
  uint8_t* block;
  uint32_t index;
  size_t offset;
  size_t size;
};

class Slabs {
 public:
  // Precondition: size + alignment - kAlignment < kLargeBlock.
  [[gnu::always_inline]] uint8_t* allocate(size_t size, size_t alignment) {
    const size_t room = size + alignment - kAlignment;
    Pool& pool = pools_[pool_index(room)];
    Span*& slab = pool.open[pool.turn++ & pool.lane_mask];
    if ((slab == nullptr || slab->next_free == 0) && !replenish(pool, slab, room)) return nullptr;
    const uint32_t index = slab->next_free - 1;
    uint32_t& state = slab->states[index];
    uint8_t* slot = slab->first + size_t{index} * slab->stride;
    size_t offset = (state & SlotState::kShifted) != 0 ? pool.gap : 0;
    if (alignment > kAlignment) {
      offset = align_up(address_of(slot) + offset, alignment) - address_of(slot);
    }
    slab->next_free = state & SlotState::kLink;
    ++slab->taken;
    state = SlotState::live(offset, size);
    return slot + offset;
  }

  [[gnu::always_inline]] void release(const Slot& slot) {
    fill(slot.block, align_up(slot.size, kAlignment), filler());
    slot.slab.states[slot.index] = is_leader() && slot.offset == 0 ? SlotState::kShifted : 0;
    Pool& pool = *slot.slab.pool;
    pool.quarantine_turn += 1 + random_below(2);
    uint64_t& entry = pool.quarantine[pool.quarantine_turn & pool.quarantine_mask];
    const uint64_t older = entry;
    entry = address_of(&slot.slab) << 16 | slot.index;
    if (older != 0) reuse(*reinterpret_cast<Span*>(older >> 16), older & SlotState::kLink);
  }

  // False if the block has to move.
  static bool resize(const Slot& slot, size_t size) {
    const size_t capacity = slot.slab.pool->capacity;
    if (size >= capacity || slot.offset + size >= slot.slab.stride ||
        (size < slot.size && size < capacity / 2)) {
      return false;
    }
    if (size < slot.size) fill(slot.block + size, slot.size - size, filler());
    slot.slab.states[slot.index] = SlotState::live(slot.offset, size);
    return true;
  }

 private:
  static constexpr size_t kSlabSize = size_t{512} << 10;
  // Slabs come from few, large mappings, since the kernel limits their number.
  static constexpr uint32_t kSlabsInChunk = 64;
  static constexpr uint32_t kIdleSlabs = 16;  // that keep their pages
  static constexpr size_t kFineSizes = 256;
  static constexpr unsigned kPools = 88;

  // Sizes go in steps of 16 bytes, and then of an eighth.
  static constexpr unsigned step_bits(size_t size) {
    return size < kFineSizes ? 4 : 60 - __builtin_clzll(size);
  }
  static constexpr size_t pool_index(size_t size) {
    return (step_bits(size) - 4) * 8 + (size >> step_bits(size));
  }

  void reuse(Span& slab, uint32_t index) {
    slab.states[index] |= slab.next_free;
    slab.next_free = index + 1;
    --slab.taken;
    if (slab.role != Span::Role::Open) note_room(slab);
  }

  [[gnu::noinline]] void note_room(Span& slab) {
    if (slab.role == Span::Role::Full) {
      slab.role = Span::Role::Waiting;
      slab.next = slab.pool->waiting;
      slab.pool->waiting = &slab;
    }
    if (slab.taken != 0) return;
    if (idle_slabs_ < kIdleSlabs) {
      ++idle_slabs_;
      slab.role = Span::Role::Idle;
      return;
    }
    // The addresses stay with the pool, so that no block of another size ever gets them.
    memory_call(SYS_madvise, slab.memory, kSlabSize, MADV_DONTNEED);
    slab.prepared = slab.next_free = 0;
  }

  [[gnu::noinline]] bool replenish(Pool& pool, Span*& slab, size_t room) {
    if (slab == nullptr || slab->prepared == slab->slots) {
      Span* next = pool.waiting != nullptr ? pool.waiting : make_slab(pool, room);
      if (next == nullptr) return false;
      pool.waiting = next->next;
      if (next->role == Span::Role::Idle) --idle_slabs_;
      if (slab != nullptr) slab->role = Span::Role::Full;
      slab = next;
      slab->role = Span::Role::Open;
    }
    if (slab->next_free == 0) prepare_slots(*slab);
    return true;
  }

  static void set_up(Pool& pool, size_t room) {
    constexpr uint32_t kQuarantinedBytes = 32 << 10;
    pool.gap = room < kPagedBlock ? kAlignment : kPageSize;
    pool.capacity =
        static_cast<uint32_t>(align_up(align_up(room + 1, size_t{1} << step_bits(room)), pool.gap));
    pool.lane_mask = is_leader() ? 0 : pool.capacity <= 1024 ? Pool::kLanes - 1 : 1;
    uint32_t entries = is_leader() ? 4 : 256;
    while (entries > 2 && entries * pool.capacity > kQuarantinedBytes) entries /= 2;
    pool.quarantine_mask = entries - 1;
    pool.quarantine = directory.take<uint64_t>(entries);
  }

  Span* make_slab(Pool& pool, size_t room) {
    static_assert(pool_index(kLargeBlock - 1) == kPools - 1);
    uint8_t* memory = directory.reserve() ? take_slab_memory() : nullptr;
    if (memory == nullptr) return nullptr;
    if (pool.capacity == 0) set_up(pool, room);
    Span& slab = *directory.take<Span>();
    const size_t margin = room < kPagedBlock
                              ? kAlignment * (1 + random_below(kPageSize / kAlignment - 1))
                              : kPageSize * random_below(16) + offset_in_page(pool.capacity);
    slab.pool = &pool;
    slab.memory = memory;
    slab.first = memory + margin;
    slab.stride = pool.capacity + (is_leader() ? pool.gap : 0);
    slab.reciprocal = (uint64_t{1} << 40) / slab.stride + 1;
    slab.slots = static_cast<uint32_t>((kSlabSize - margin - kAlignment) / slab.stride);
    slab.states = directory.take<uint32_t>(slab.slots);
    for (size_t at = 0; at < kSlabSize; at += Directory::kGranule) {
      directory.enter(memory + at, &slab);
    }
    return &slab;
  }

  uint8_t* take_slab_memory() {
    if (unused_count_ == 0) {
      // mvee aligns a mapping of this size as the kernel does, to 2 MiB.
      chunk_ = map_sparse(kSlabsInChunk * kSlabSize);
      if (chunk_ == nullptr) return nullptr;
      for (uint32_t place = kSlabsInChunk; place > 0; place -= is_leader() ? 1 : 2) {
        unused_[unused_count_++] = static_cast<uint8_t>(place - 1);
      }
    }
    uint8_t& chosen = unused_[is_leader() ? unused_count_ - 1 : random_below(unused_count_)];
    uint8_t* memory = chunk_ + chosen * kSlabSize;
    chosen = unused_[--unused_count_];
    return memory;
  }

  // A few pages at a time, so that what is never used stays out of memory.
  static void prepare_slots(Span& slab) {
    constexpr uint32_t kBytes = 8 << 10;
    constexpr uint32_t kMostSlots = 128;
    uint32_t count = kBytes / slab.stride;
    count = count > kMostSlots ? kMostSlots : count == 0 ? 1 : count;
    if (count > slab.slots - slab.prepared) count = slab.slots - slab.prepared;
    if (filler() != 0) {
      uint8_t* start = slab.first + size_t{slab.prepared} * slab.stride;
      if (slab.prepared == 0) fill(start - kAlignment, kAlignment, filler());
      fill(start, size_t{count} * slab.stride, filler());
    }
    uint8_t order[kMostSlots];
    for (uint32_t index = 0; index < count; ++index) order[index] = static_cast<uint8_t>(index);
    for (uint32_t left = count; left > 0; --left) {
      uint8_t& chosen = order[random_below(left)];
      const uint32_t index = slab.prepared + chosen;
      chosen = order[left - 1];
      const bool is_shifted = is_leader() && random_below(2) != 0;
      slab.states[index] = slab.next_free | (is_shifted ? SlotState::kShifted : 0);
      slab.next_free = index + 1;
    }
    slab.prepared += count;
  }

  Pool pools_[kPools];
  uint8_t* chunk_;
  uint8_t unused_[kSlabsInChunk];  // places in the chunk
  uint32_t unused_count_;
  uint32_t idle_slabs_;
};

}  // namespace mvee::heap
