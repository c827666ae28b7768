// The registers of one stack frame, as far as they can be recovered.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "ghumvee/arch/registers.h"

namespace mvee::image {

using mvee::kColumnCount;
using mvee::kFramePointerColumn;
using mvee::kPcColumn;
using mvee::kStackPointerColumn;

using FrameRegisters = std::array<std::optional<uint64_t>, kColumnCount>;

inline FrameRegisters frame_registers(const user_regs_struct& registers) {
  FrameRegisters frame;
  std::ranges::copy(in_dwarf_order(registers), frame.begin());
  return frame;
}

}  // namespace mvee::image
