// What the unwinder falls back on where there is no call frame information.
#pragma once

#include "ghumvee/image/unwinder.h"

namespace mvee::image {

inline bool is_code(uint64_t address, const AddressSpace& space) {
  const Mapping* mapping = space.mapping_at(address);
  return mapping != nullptr && mapping->executable;
}

// Whether this is the code that a signal handler returns to.
bool is_signal_return(uint64_t address, const AddressSpace& space);
// For the frame of that code.
std::optional<FrameRegisters> from_signal_context(uint64_t stack_pointer,
                                                  const AddressSpace& space);
std::optional<FrameRegisters> guess_caller(const StackFrame& frame, uint64_t stack_pointer,
                                           const FrameRegisters& registers,
                                           const AddressSpace& space);
// A return address without what signs it.
uint64_t plain_address(uint64_t address);

}  // namespace mvee::image
