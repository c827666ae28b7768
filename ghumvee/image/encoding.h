// Splits an x86-64 instruction into its fields, without knowing what it computes.
//
// Sweeps over a function use this rather than capstone, which loses its place in AVX-512 code and
// whose tables take longer to page in than the whole start of a small program may.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/image/byte_reader.h"

namespace mvee::image {

inline constexpr size_t kMaxInstructionLength = 15;

// In the order of their encoding.
enum class Register : uint8_t {
  // clang-format off
  Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15,
  Rip, None,
  // clang-format on
};

enum class Scheme : uint8_t { Legacy, Vex, Evex };

// Where execution goes after an instruction.
enum class Flow : uint8_t {
  Next,
  Branch,  // to the target or the next instruction
  Call,
  Leave,   // never to the next instruction: jumps, returns, and instructions that always fault
  Kernel,  // a system call or software interrupt
  Trap,    // to the next instruction, but the monitor may make it trap or hides it
};

struct Encoding {
  uint8_t length = 0;
  Scheme scheme = Scheme::Legacy;
  // With its map in the upper byte: 0x0XX for one byte, 0x1XX after 0f, 0x2XX after 0f 38, ...
  uint16_t opcode = 0;
  uint8_t opcode_offset = 0;  // of the first byte after the legacy and REX prefixes
  uint8_t rex = 0;
  bool operand_size_prefix = false;
  bool address_size_prefix = false;

  // From the ModRM and SIB bytes. Registers are extended by REX, but not by VEX or EVEX.
  bool has_memory = false;
  uint8_t extension = 0;  // the three bits of `reg`, where they continue the opcode
  Register reg = Register::None;
  Register rm = Register::None;  // unless it names memory
  Register base = Register::None;
  Register index = Register::None;
  uint8_t displacement_offset = 0;
  int32_t displacement = 0;

  int64_t immediate = 0;
  bool is_relative = false;  // `immediate` is the distance from the instruction's end to a target

  [[nodiscard]] bool is_wide() const { return (rex & 8) != 0; }
  [[nodiscard]] bool is(uint16_t legacy_opcode) const {
    return scheme == Scheme::Legacy && opcode == legacy_opcode;
  }
  [[nodiscard]] bool is_within(uint16_t first, uint16_t last) const {
    return scheme == Scheme::Legacy && opcode >= first && opcode <= last;
  }
  [[nodiscard]] bool is_nop() const { return (is(0x90) && (rex & 1) == 0) || is(0x11f); }
  // With a distance of 8 or 32 bits. Not `loop` or `jrcxz`, which have no long form.
  [[nodiscard]] bool is_conditional_jump() const {
    return is_within(0x70, 0x7f) || is_within(0x180, 0x18f);
  }
  // For the forms that name a register in the opcode's low bits.
  [[nodiscard]] Register opcode_register() const {
    return static_cast<Register>((opcode & 7) | (rex & 1) << 3);
  }
  [[nodiscard]] Flow flow() const;
  // Precondition: `is_relative`.
  [[nodiscard]] uint64_t target(uint64_t address) const {
    return address + length + static_cast<uint64_t>(immediate);
  }
};

// Gives nothing for an undefined or cut-off instruction, or one whose length depends on the vendor.
std::optional<Encoding> parse_encoding(Bytes code);

}  // namespace mvee::image
