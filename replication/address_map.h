// Where one variant's memory lies, and when two variants' addresses mean the same place.
#pragma once

#include <array>
#include <cstdint>

#include "syscalls/abi/isa.h"

namespace mvee::replication {

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;
inline constexpr uint64_t kTiB = uint64_t{1} << 40;
inline constexpr uint64_t kSliceSize = 8 * kTiB;
inline constexpr uint64_t kUserSpaceEnd = syscalls::abi::kNative.user_space_end;

constexpr uint64_t align_down(uint64_t value, uint64_t to = kPageSize) { return value & ~(to - 1); }
constexpr uint64_t align_up(uint64_t value, uint64_t to = kPageSize) {
  return align_down(value + to - 1, to);
}

struct Range {
  uint64_t start = 0;
  uint64_t end = 0;

  [[nodiscard]] constexpr uint64_t size() const { return end - start; }
  [[nodiscard]] constexpr bool contains(uint64_t address, uint64_t length = 1) const {
    return address >= start && address <= end && length <= end - address;
  }
  [[nodiscard]] constexpr bool overlaps(Range other) const {
    return start < other.end && other.start < end;
  }
  [[nodiscard]] constexpr Range shifted(uint64_t by) const { return {start + by, end + by}; }
};

// The zones of a slice, as offsets into it.
namespace zone {
inline constexpr Range kHidden{0, kTiB / 2};  // IP-MON's buffers and stacks
inline constexpr Range kRuntime{kHidden.end, kHidden.end + 64 * kGiB};  // vDSO and IP-MON's code
inline constexpr Range kCode{kRuntime.end, 2 * kTiB};               // images and executable memory
inline constexpr Range kMapped{kCode.end, 5 * kTiB};                // files, stacks, reservations
inline constexpr Range kPrivate{kMapped.end, 7 * kTiB + kTiB / 2};  // each variant's own business
inline constexpr Range kStack{kPrivate.end, kSliceSize};
inline constexpr Range kExecutableStack{kCode.end - 320 * kGiB, kCode.end};  // within kCode
}  // namespace zone

// Under the scattered layout each compared mapping has a cell in one of these bands. A variant's
// key shuffles the cells of a band, and slides the contents of each down by whole pages. So no
// distance between two mappings holds in another variant, and yet translating needs no table.
struct Band {
  Range room;
  uint64_t cell;
  uint64_t slide;  // a bound; that much at the start of a cell stays unused

  [[nodiscard]] constexpr uint64_t cells() const { return room.size() >> __builtin_ctzll(cell); }
};

inline constexpr auto kBands = [] {
  constexpr uint64_t kMiB = 1 << 20;
  std::array<Band, 10> bands{};
  Band* next = bands.data();
  for (Range room : {Range{kTiB, kTiB + kTiB / 8}, Range{2 * kTiB, 2 * kTiB + kTiB / 2}}) {
    *next++ = {room, 32 * kMiB, 16 * kMiB};
    for (const uint64_t cell : {32 * kMiB, 256 * kMiB, 16 * kGiB}) {
      *next++ = {room = room.shifted(room.size()), cell, 0};
    }
  }
  // The first stack, which may be executable.
  for (const uint64_t end : {zone::kCode.end, zone::kStack.end}) {
    *next++ = {{end - kTiB / 2, end}, kTiB / 2, 32 * kGiB};
  }
  return bands;
}();

constexpr const Band* band_at(uint64_t offset) {
  for (const Band& band : kBands) {
    if (band.room.contains(offset)) return &band;
  }
  return nullptr;
}

constexpr uint64_t mix(uint64_t word) {
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

// Moves an offset as `key` says, or moves it back. The key's low four bits are those of every
// slide, so that variants can be made to differ in the low 16 bits of each address.
constexpr uint64_t scatter(uint64_t offset, uint64_t key, bool backwards) {
  const Band* band = key == 0 ? nullptr : band_at(offset);
  if (band == nullptr) return offset;
  const uint64_t factor = mix(key + band->room.start) | 1;
  uint64_t inverse = factor;
  for (int round = 0; round < 3; ++round) inverse *= 2 - factor * inverse;  // to 24 bits
  const uint64_t from = (offset - band->room.start) >> __builtin_ctzll(band->cell);
  const uint64_t to =
      (backwards ? (from - (factor >> 32)) * inverse : from * factor + (factor >> 32)) &
      (band->cells() - 1);
  const uint64_t pages = mix(factor + 1 + (backwards ? to : from)) << 4 | key % 16;
  const uint64_t slide = band->slide == 0 ? 0 : pages * kPageSize & (band->slide - 1);
  return band->room.start + to * band->cell +
         ((backwards ? offset + slide : offset - slide) & (band->cell - 1));
}

// The zones up to kCode lie in the slice at `code`, the others in the slice at `data`.
struct AddressMap {
  uint64_t code = 0;
  uint64_t data = 0;
  uint64_t key = 0;   // for `scatter`; 0 under the other layouts
  Range own_build{};  // the executable, in a process whose variants have different ones

  [[nodiscard]] constexpr bool is_scattered() const { return key != 0; }
  [[nodiscard]] constexpr uint64_t at(uint64_t offset) const {
    return offset + (offset < zone::kCode.end ? code : data);
  }
  [[nodiscard]] constexpr Range at(Range offsets) const {
    return offsets.shifted(at(offsets.start) - offsets.start);
  }
  [[nodiscard]] constexpr uint64_t offset_of(uint64_t address) const {
    return address - (address - code < zone::kCode.end ? code : data);
  }
  [[nodiscard]] constexpr bool contains(uint64_t address) const {
    return offset_of(address) < kSliceSize && at(offset_of(address)) == address;
  }
  [[nodiscard]] constexpr bool is_private(uint64_t address) const {
    return at(zone::kPrivate).contains(address);
  }
  [[nodiscard]] constexpr bool is_first_stack(uint64_t address) const {
    return at(zone::kStack).contains(address) || at(zone::kExecutableStack).contains(address);
  }
  // A place is an offset before it was scattered, and means the same in every variant.
  [[nodiscard]] constexpr uint64_t address_of(uint64_t place) const {
    return at(scatter(place, key, false));
  }
  [[nodiscard]] constexpr uint64_t place_of(uint64_t address) const {
    return scatter(offset_of(address), key, true);
  }
  // The same place in another variant. An address outside the slice stays as it is.
  [[nodiscard]] constexpr uint64_t translate(uint64_t address, const AddressMap& to) const {
    return contains(address) ? to.address_of(place_of(address)) : address;
  }
};

// Private memory drifts between variants, so any two addresses in it count as the same place. So do
// two in the first stack if that is shifted by bytes, and two in what different builds arrange.
constexpr bool same_place(const AddressMap& a, uint64_t in_a, const AddressMap& b, uint64_t in_b) {
  if (a.is_private(in_a) && b.is_private(in_b)) return true;
  const bool has_builds = a.own_build.size() != 0;
  if ((a.is_scattered() || has_builds) && a.is_first_stack(in_a) && b.is_first_stack(in_b)) {
    return true;
  }
  if (has_builds && ((a.own_build.contains(in_a) && b.own_build.contains(in_b)) ||
                     (a.at(zone::kMapped).contains(in_a) && b.at(zone::kMapped).contains(in_b)))) {
    return true;
  }
  return a.translate(in_a, b) == in_b && a.contains(in_a) == b.contains(in_b);
}

// A cookie may be a number or a pointer; the follower must be able to get its own back.
constexpr bool same_cookie(const AddressMap& a, uint64_t in_a, const AddressMap& b, uint64_t in_b) {
  return in_a == in_b || a.translate(in_a, b) == in_b;
}

}  // namespace mvee::replication
