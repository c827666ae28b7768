// An arm64 instruction, and its fields.
#pragma once

#include <cstdint>

#include "ghumvee/image/byte_reader.h"

namespace mvee::image {

struct Word {
  static constexpr size_t kSize = 4;
  static constexpr unsigned kStackOrZero = 31;

  uint32_t bits = 0;

  // 0, which is undefined, beyond the end.
  static Word at(Bytes code, uint64_t offset) {
    return {ByteReader(code, offset).read<uint32_t>()};
  }

  [[nodiscard]] bool is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  [[nodiscard]] uint32_t field(unsigned from, unsigned width) const {
    return bits >> from & ((1U << width) - 1);
  }
  [[nodiscard]] int64_t signed_field(unsigned from, unsigned width) const {
    return static_cast<int32_t>(bits << (32 - from - width)) >> (32 - width);
  }
  [[nodiscard]] bool bit(unsigned index) const { return field(index, 1) != 0; }
  [[nodiscard]] unsigned target() const { return field(0, 5); }
  [[nodiscard]] unsigned source() const { return field(5, 5); }

  [[nodiscard]] bool is_jump() const { return is(0xfc000000, 0x14000000); }
  [[nodiscard]] bool is_call() const {
    return is(0xfc000000, 0x94000000) || is(0xfeff0000, 0xd63f0000);
  }
  // The width of the distance, which lies from bit 5, in b.cond, cbz and tbz; otherwise 0.
  [[nodiscard]] unsigned branch_width() const {
    if (is(0xff000000, 0x54000000) || is(0x7e000000, 0x34000000)) return 19;
    return is(0x7e000000, 0x36000000) ? 14 : 0;
  }
  // In bytes, of a jump or a conditional branch.
  [[nodiscard]] int64_t distance() const {
    return 4 * (is_jump() ? signed_field(0, 26) : signed_field(5, branch_width()));
  }
};

}  // namespace mvee::image
