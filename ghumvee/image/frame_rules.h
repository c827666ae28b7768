// Runs a function's call frame instructions, to recover the registers of its caller.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/image/address_space.h"
#include "ghumvee/image/frame_registers.h"
#include "ghumvee/image/frame_table.h"

namespace mvee::image {

// `address` is where the frame stands, as the linker knew it. The outermost frame's caller has no
// program counter. Gives nothing if the instructions are malformed or the frame cannot be found.
std::optional<FrameRegisters> caller_registers(const FrameEntry& entry, uint64_t address,
                                               const FrameRegisters& registers,
                                               const AddressSpace& space);

}  // namespace mvee::image
