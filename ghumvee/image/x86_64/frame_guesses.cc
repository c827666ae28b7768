#include "ghumvee/image/frame_guesses.h"

#include <sys/syscall.h>
#include <sys/ucontext.h>

#include <array>

#include "ghumvee/image/encoding.h"

namespace mvee::image {
namespace {

bool follows_call(uint64_t address, const AddressSpace& space) {
  for (size_t length = 2; length <= sizeof(uint64_t); ++length) {
    std::array<uint8_t, sizeof(uint64_t)> buffer{};
    const auto code = std::span(buffer).first(length);
    if (!space.read(address - length, code)) return false;
    const auto call = parse_encoding(code);
    if (call && call->length == length && call->flow() == Flow::Call) return true;
  }
  return false;
}

// Supposes that the return address lies at `slot`, if what lies there looks like one.
std::optional<FrameRegisters> return_through(uint64_t slot, FrameRegisters registers,
                                             const AddressSpace& space) {
  const auto pc = space.read_word(slot);
  if (!pc || !is_code(*pc, space) || !(follows_call(*pc, space) || is_signal_return(*pc, space))) {
    return std::nullopt;
  }
  registers[kPcColumn] = pc;
  registers[kStackPointerColumn] = slot + sizeof(uint64_t);
  return registers;
}

}  // namespace

uint64_t plain_address(uint64_t address) { return address; }

// musl and Go describe no frame for the code that a signal handler returns to.
bool is_signal_return(uint64_t address, const AddressSpace& space) {
  std::array<uint8_t, 9> code{};
  if (!space.read(address, code)) return false;
  const auto move = parse_encoding(code);
  if (!move || move->immediate != SYS_rt_sigreturn) return false;
  const auto call = parse_encoding(Bytes(code).subspan(move->length));
  return (move->is(0xb8) || (move->is(0xc7) && move->rm == Register::Rax)) && call &&
         call->is(0x105);
}

std::optional<FrameRegisters> from_signal_context(uint64_t stack_pointer,
                                                  const AddressSpace& space) {
  constexpr std::array<size_t, kColumnCount> kSlots = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  FrameRegisters interrupted;
  for (size_t column = 0; column < kColumnCount; ++column) {
    interrupted[column] = space.read_word(stack_pointer + offsetof(ucontext_t, uc_mcontext) +
                                          kSlots[column] * sizeof(greg_t));
  }
  return interrupted;
}

// The first guess fits a leaf function, and a call through a wild pointer. The second fits code
// that keeps a frame pointer, as Go and most JIT compilers do.
std::optional<FrameRegisters> guess_caller(const StackFrame& frame, uint64_t stack_pointer,
                                           const FrameRegisters& registers,
                                           const AddressSpace& space) {
  if (!frame.is_return_address) {
    if (auto caller = return_through(stack_pointer, registers, space)) return caller;
  }
  const auto frame_pointer = registers[kFramePointerColumn];
  if (!frame_pointer || !is_code(frame.within_instruction(), space)) return std::nullopt;
  auto caller = return_through(*frame_pointer + sizeof(uint64_t), registers, space);
  if (caller) (*caller)[kFramePointerColumn] = space.read_word(*frame_pointer);
  return caller;
}

}  // namespace mvee::image
