// The flags of open whose bits differ between x86-64 and arm64.
#pragma once

#include <array>
#include <cstdint>

namespace mvee::translation {

constexpr uint64_t open_flags_on_arm(uint64_t on_x86) {
  struct Bit {
    uint64_t x86, arm;
  };
  constexpr std::array<Bit, 4> kBits{{
      {040000, 0200000},   // O_DIRECT
      {0100000, 0400000},  // O_LARGEFILE
      {0200000, 040000},   // O_DIRECTORY
      {0400000, 0100000},  // O_NOFOLLOW
  }};
  uint64_t flags = on_x86;
  for (const Bit& bit : kBits) flags &= ~bit.x86;
  for (const Bit& bit : kBits) flags |= (on_x86 & bit.x86) != 0 ? bit.arm : 0;
  return flags;
}

}  // namespace mvee::translation
