#include "ghumvee/image/frame_guesses.h"

#include <csignal>

#include "ghumvee/image/arm64/word.h"
#include "syscalls/abi/isa.h"

namespace mvee::image {
namespace {

constexpr size_t kLinkColumn = 30;

bool is_return_address(uint64_t address, const AddressSpace& space) {
  std::array<uint8_t, Word::kSize> code{};
  return is_code(address, space) && space.read(address - code.size(), code) &&
         (Word::at(code, 0).is_call() || is_signal_return(address, space));
}

}  // namespace

uint64_t plain_address(uint64_t address) { return address % syscalls::abi::kArm.user_space_end; }

bool is_signal_return(uint64_t address, const AddressSpace& space) {
  constexpr uint64_t kSignalReturn = 0xd4000001'd2801168;  // mov x8, #139; svc #0
  return space.read_word(address) == kSignalReturn;
}

std::optional<FrameRegisters> from_signal_context(uint64_t stack_pointer,
                                                  const AddressSpace& space) {
  // x0 to x30, sp and pc lie in DWARF's order.
  const uint64_t first = stack_pointer + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
  FrameRegisters interrupted;
  for (size_t column = 0; column < kColumnCount; ++column) {
    interrupted[column] = space.read_word(first + column * sizeof(uint64_t));
  }
  return interrupted;
}

// The first guess fits a leaf function, and a call through a wild pointer. The second follows the
// frame pointer, and takes its record to be at the top of the frame.
std::optional<FrameRegisters> guess_caller(const StackFrame& frame, uint64_t /*stack_pointer*/,
                                           const FrameRegisters& registers,
                                           const AddressSpace& space) {
  FrameRegisters caller = registers;
  caller[kPcColumn] = plain_address(registers[kLinkColumn].value_or(0));
  if (!frame.is_return_address && is_return_address(*caller[kPcColumn], space)) return caller;
  const auto record = registers[kFramePointerColumn];
  if (!record || !is_code(frame.within_instruction(), space)) return std::nullopt;
  caller[kFramePointerColumn] = space.read_word(*record);
  caller[kPcColumn] = plain_address(space.read_word(*record + sizeof(uint64_t)).value_or(0));
  caller[kStackPointerColumn] = *record + 2 * sizeof(uint64_t);
  if (!is_return_address(*caller[kPcColumn], space)) return std::nullopt;
  return caller;
}

}  // namespace mvee::image
