// Where one variant's memory lies, and when two variants' addresses mean the same place.
#pragma once

#include <cstdint>

namespace mvee::replication {

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;
inline constexpr uint64_t kTiB = uint64_t{1} << 40;
inline constexpr uint64_t kSliceSize = 8 * kTiB;
inline constexpr uint64_t kUserSpaceEnd = 128 * kTiB;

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
}  // namespace zone

// The zones up to kCode lie in the slice at `code`, the others in the slice at `data`.
struct AddressMap {
  uint64_t code = 0;
  uint64_t data = 0;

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
  // The same place in another variant. An address outside the slice stays as it is.
  [[nodiscard]] constexpr uint64_t translate(uint64_t address, const AddressMap& to) const {
    return contains(address) ? to.at(offset_of(address)) : address;
  }
};

// Private memory drifts between variants, so any two addresses in it count as the same place.
constexpr bool same_place(const AddressMap& a, uint64_t in_a, const AddressMap& b, uint64_t in_b) {
  if (a.is_private(in_a) && b.is_private(in_b)) return true;
  return a.translate(in_a, b) == in_b && a.contains(in_a) == b.contains(in_b);
}

// A cookie may be a number or a pointer; the follower must be able to get its own back.
constexpr bool same_cookie(const AddressMap& a, uint64_t in_a, const AddressMap& b, uint64_t in_b) {
  return in_a == in_b || a.translate(in_a, b) == in_b;
}

}  // namespace mvee::replication
