// Evaluates the DWARF expressions that call frame information may hold.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/image/address_space.h"
#include "ghumvee/image/frame_registers.h"

namespace mvee::image {

// `initial` starts out on the stack. Gives nothing if the expression is malformed, does not end, or
// needs a register or memory that is not to be had.
std::optional<uint64_t> evaluate(Bytes expression, std::optional<uint64_t> initial,
                                 const FrameRegisters& registers, const AddressSpace& space);

}  // namespace mvee::image
