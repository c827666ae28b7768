// --relax-temporal: which sequences of calls GHUMVEE has lately approved again and again. Only such
// a sequence may be left to IP-MON, and whether it is depends on a secret draw each time.
#pragma once

#include <array>
#include <cstdint>

namespace mvee::replication {

class Approvals {
 public:
  static constexpr uint16_t kNeeded = 16;
  static constexpr uint64_t kWindow = 100'000'000;  // nanoseconds

  // A call, and the two that its thread made before it.
  using Sequence = uint32_t;
  static constexpr Sequence extend(Sequence before, uint64_t number) {
    return (before << 9 | number % 512) % (1 << 27);
  }

  void approve(Sequence sequence, uint64_t now) {
    Slot& slot = slots_[index_of(sequence)];
    if (slot.sequence != sequence || now - slot.latest > 2 * kWindow) slot = {sequence};
    if (slot.count < kNeeded) ++slot.count;
    slot.latest = now;
  }

  // `now` is asked only if the answer depends on it.
  template <class Now>
  bool is_habit(Sequence sequence, Now&& now) const {
    const Slot& slot = slots_[index_of(sequence)];
    return slot.sequence == sequence && slot.count >= kNeeded && now() - slot.latest <= kWindow;
  }

 private:
  struct Slot {
    Sequence sequence;
    uint16_t count;
    uint64_t latest;
  };
  static constexpr uint32_t index_of(Sequence sequence) { return sequence * 0x9e3779b1U >> 22; }

  std::array<Slot, 1024> slots_;
};

}  // namespace mvee::replication
