// --match-hashes: code addresses that differ between two variants, and yet hash alike.
//
// Mozilla's hash takes a pointer in two halves: K * (rotate_left(K * (state ^ low), 5) ^ high).
// Since K is odd, flipping bit 31 of `low` flips only bit 31 of the product. The rotation makes
// that bit 4, where bit 4 of `high` cancels it. So the leader's code lies where bits 31 and 36 are
// clear, and the follower's where both are set.
#pragma once

#include "loader/plan/slices.h"

namespace mvee::loader {

inline constexpr uint64_t kTwinDistance = uint64_t{1} << 36 | uint64_t{1} << 31;

// Whether this byte of the leader's and of the follower's could be part of such an address.
constexpr bool are_twin_bytes(uint8_t leader, uint8_t follower) {
  const auto differ_by = [&](uint8_t bit) {
    return (leader & bit) == 0 && follower == leader + bit;
  };
  return differ_by(kTwinDistance >> 24 & 0xff) || differ_by(kTwinDistance >> 32);
}

// A place that 1 GiB of such addresses follows.
constexpr uint64_t twin_place(uint64_t offset) {
  return offset & ~(kTwinDistance | replication::kGiB);
}

// The executable gets 1 GiB of such addresses, and so does all other code. What lies beyond that
// hashes differently, but is still at no address of the other variant's code.
constexpr Places fit_twins(Places places) {
  using replication::kGiB;
  constexpr uint64_t kPair = 128 * kGiB;  // half for the leader, and half for the follower
  places.executable = twin_place(places.executable);
  const uint64_t end = (places.code.end & ~kTwinDistance) | 32 * kGiB | kGiB;
  places.code = {replication::align_down(end, kPair), end};
  places.mapped.start += kPair;  // the follower's code zone reaches into this one
  return places;
}

}  // namespace mvee::loader
