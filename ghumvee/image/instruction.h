// One disassembled instruction, and the memory that it may change. The only user of capstone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ghumvee/image/encoding.h"
#include "ghumvee/image/object.h"

namespace mvee::image {

enum class SegmentBase : uint8_t { None, Fs, Gs };

// The `size` bytes at segment + base + index * scale + displacement, with the registers as they are
// before the instruction runs, except that `Rip` is the address of the next instruction.
struct MemoryOperand {
  SegmentBase segment = SegmentBase::None;
  Register base = Register::None;
  Register index = Register::None;
  uint8_t scale = 1;
  int64_t displacement = 0;
  uint32_t size = 0;

  bool operator==(const MemoryOperand&) const = default;
};

struct Instruction {
  uint8_t length = 0;
  std::string text;         // in AT&T syntax
  bool recognised = false;  // otherwise only the length is known, and `text` lists the bytes
  bool enters_kernel = false;
  // What one single step may write: explicit operands, the stack slot of a push or call, and one
  // element of a string instruction.
  std::vector<MemoryOperand> writes;
  // It may also write memory that `writes` cannot describe, as xsave or a scatter does.
  bool writes_elsewhere = false;
};

// Decodes the instruction at the start of `code`, which the program has at `address`.
std::optional<Instruction> decode_instruction(std::span<const uint8_t> code, uint64_t address);

// A breakpoint inside an instruction would change what the program does.
bool can_break_at(const Object& object, uint64_t offset);

}  // namespace mvee::image
