// Walks a stack, by call frame information where there is any and by careful guesses elsewhere.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ghumvee/image/address_space.h"
#include "ghumvee/image/frame_registers.h"
#include "ghumvee/image/frame_table.h"

namespace mvee::image {

struct StackFrame {
  uint64_t pc = 0;
  bool is_return_address = false;  // otherwise the frame was interrupted before `pc`
  bool is_signal_frame = false;    // the kernel made it, to run a handler

  // A return address may lie in the next line, or beyond a function that ends in a call.
  [[nodiscard]] uint64_t within_instruction() const { return is_return_address ? pc - 1 : pc; }
};

using FindFrameEntry = std::function<std::optional<FrameEntry>(const ObjectAddress&)>;

// Innermost first. Ends early where the stack stops making sense.
std::vector<StackFrame> unwind(FrameRegisters registers, const AddressSpace& space,
                               const FindFrameEntry& find_entry, size_t max_frames);

}  // namespace mvee::image
