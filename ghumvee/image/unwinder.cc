#include "ghumvee/image/unwinder.h"

#include <sys/syscall.h>
#include <sys/ucontext.h>

#include <array>

#include "ghumvee/image/encoding.h"
#include "ghumvee/image/frame_rules.h"

namespace mvee::image {
namespace {

bool is_code(uint64_t address, const AddressSpace& space) {
  const Mapping* mapping = space.mapping_at(address);
  return mapping != nullptr && mapping->executable;
}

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

std::optional<FrameRegisters> from_signal_context(uint64_t address, const AddressSpace& space) {
  constexpr std::array<size_t, kColumnCount> kSlots = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  FrameRegisters interrupted;
  for (size_t column = 0; column < kColumnCount; ++column) {
    interrupted[column] = space.read_word(address + offsetof(ucontext_t, uc_mcontext) +
                                          kSlots[column] * sizeof(greg_t));
  }
  return interrupted;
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

// Also notes in `frame` whether it is a signal's.
std::optional<FrameRegisters> find_caller(StackFrame& frame, uint64_t stack_pointer,
                                          const FrameRegisters& registers,
                                          const AddressSpace& space,
                                          const FindFrameEntry& find_entry) {
  if (is_code(frame.within_instruction(), space)) {
    const auto place = space.locate(frame.within_instruction());
    const auto entry = place ? find_entry(*place) : std::nullopt;
    if (entry && entry->is_signal_frame) {
      frame.is_signal_frame = true;
    } else if (is_signal_return(frame.pc, space)) {
      frame.is_signal_frame = true;
      return from_signal_context(stack_pointer, space);
    }
    if (entry) return caller_registers(*entry, place->address, registers, space);
  }
  return guess_caller(frame, stack_pointer, registers, space);
}

// Callers lie higher on the stack, except where a handler runs on a stack of its own. An
// interrupted function may have taken its return address off the stack, as vfork does.
bool makes_progress(const StackFrame& frame, uint64_t stack_pointer, const FrameRegisters& caller) {
  const auto next = caller[kStackPointerColumn];
  if (!next) return false;
  if (frame.is_signal_frame) return true;
  return caller[kPcColumn] != 0U &&
         (frame.is_return_address ? *next > stack_pointer : *next >= stack_pointer);
}

}  // namespace

std::vector<StackFrame> unwind(FrameRegisters registers, const AddressSpace& space,
                               const FindFrameEntry& find_entry, size_t max_frames) {
  std::vector<StackFrame> frames;
  bool interrupted = true;
  while (frames.size() < max_frames) {
    const auto pc = registers[kPcColumn];
    const auto stack_pointer = registers[kStackPointerColumn];
    if (!pc || !stack_pointer) break;
    StackFrame frame{.pc = *pc, .is_return_address = !interrupted};
    if (interrupted && space.original_address) {
      frame.pc = space.original_address(*pc).value_or(*pc);
      registers[kPcColumn] = frame.pc;
    }

    const auto caller = find_caller(frame, *stack_pointer, registers, space, find_entry);
    if (frame.is_signal_frame) frame.is_return_address = false;  // no call precedes it
    frames.push_back(frame);
    if (!caller || !makes_progress(frame, *stack_pointer, *caller)) break;
    registers = *caller;
    interrupted = frame.is_signal_frame;
  }
  return frames;
}

}  // namespace mvee::image
