#include "ghumvee/image/x86_64/stack_addresses.h"

namespace mvee::image {
namespace {

constexpr Register kCallerSaved[] = {Register::Rax, Register::Rcx, Register::Rdx,
                                     Register::Rsi, Register::Rdi, Register::R8,
                                     Register::R9,  Register::R10, Register::R11};

// add, or, adc, sbb, and, sub, xor and cmp, in their four forms with a ModRM byte.
bool is_arithmetic(const Encoding& e) { return e.is_within(0x00, 0x3b) && (e.opcode & 7) < 4; }

bool changes_no_register(const Encoding& e) {
  const bool compares = e.is_within(0x38, 0x3d) || e.is_within(0x84, 0x85) ||
                        (e.is_within(0x80, 0x83) && e.extension == 7);
  const bool pushes = e.is_within(0x50, 0x57);
  const bool moves_vectors = e.is_within(0x110, 0x117) || e.is_within(0x128, 0x129) ||
                             e.is_within(0x16c, 0x16f) || e.is(0x17f) || e.is(0x157) || e.is(0x1ef);
  return compares || pushes || moves_vectors || e.is_nop() || e.is_conditional_jump();
}

bool changes_only_rm(const Encoding& e) {
  return (is_arithmetic(e) && (e.opcode & 2) == 0) || e.is_within(0x80, 0x83) ||
         e.is_within(0x88, 0x89) || e.is_within(0xc0, 0xc1) || e.is_within(0xc6, 0xc7) ||
         e.is_within(0x190, 0x19f);
}

bool changes_only_reg(const Encoding& e) {
  return (is_arithmetic(e) && (e.opcode & 2) != 0) || e.is(0x63) || e.is_within(0x8a, 0x8b) ||
         e.is(0x8d) || e.is_within(0x140, 0x14f) || e.is_within(0x1b6, 0x1b7) ||
         e.is_within(0x1be, 0x1bf);
}

}  // namespace

void StackAddresses::step(const Encoding& instruction) {
  const bool is_whole = instruction.is_wide() && !instruction.address_size_prefix;
  if (is_whole && instruction.is(0x8d)) {
    assign(instruction.reg, is_in(instruction.base) && instruction.index == Register::None);
  } else if (is_whole && instruction.is(0x89)) {
    assign(instruction.rm, is_in(instruction.reg));
  } else if (is_whole && instruction.is(0x8b)) {
    assign(instruction.reg, is_in(instruction.rm));
  } else if (instruction.is_within(0xb8, 0xbf)) {
    assign(instruction.opcode_register(), false);
  } else if (instruction.flow() == Flow::Call) {
    for (const Register reg : kCallerSaved) assign(reg, false);
  } else if (changes_no_register(instruction)) {
    return;
  } else if (changes_only_rm(instruction)) {
    overwrite(instruction.rm, instruction);
  } else if (changes_only_reg(instruction)) {
    overwrite(instruction.reg, instruction);
  } else {
    holders_.reset();
  }
}

void StackAddresses::assign(Register reg, bool is_stack_address) {
  if (reg != Register::None) holders_[static_cast<size_t>(reg)] = is_stack_address;
}

void StackAddresses::overwrite(Register reg, const Encoding& instruction) {
  assign(reg, false);
  // Without REX, a byte operation means ah to bh by these numbers.
  const bool on_bytes = instruction.is_within(0x190, 0x19f) || instruction.opcode % 2 == 0;
  if (on_bytes && instruction.rex == 0 && reg >= Register::Rsp && reg <= Register::Rdi) {
    assign(static_cast<Register>(static_cast<uint8_t>(reg) - 4), false);
  }
}

}  // namespace mvee::image
