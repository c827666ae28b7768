#include "ghumvee/image/unwinder.h"

#include "ghumvee/image/frame_guesses.h"
#include "ghumvee/image/frame_rules.h"

namespace mvee::image {
namespace {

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
    if (registers[kPcColumn]) registers[kPcColumn] = plain_address(*registers[kPcColumn]);
    interrupted = frame.is_signal_frame;
  }
  return frames;
}

}  // namespace mvee::image
