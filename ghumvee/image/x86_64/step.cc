#include "ghumvee/image/step.h"

#include "ghumvee/image/instruction.h"

namespace mvee::image {
namespace {

uint64_t value_of(Register name, Registers registers, uint64_t next_instruction) {
  if (name == Register::None) return 0;
  return name == Register::Rip ? next_instruction : registers.numbered(static_cast<unsigned>(name));
}

}  // namespace

std::optional<Step> foresee_step(Bytes code, const Registers& registers) {
  const auto instruction = decode_instruction(code, registers.rip);
  // pushf would show the program the flag with which it is being stepped.
  if (!instruction || instruction->enters_kernel || code[0] == 0x9c) return std::nullopt;
  Step step{.writes_elsewhere = instruction->writes_elsewhere};
  const uint64_t next = registers.rip + instruction->length;
  for (const MemoryOperand& operand : instruction->writes) {
    step.writes_elsewhere |= operand.segment == SegmentBase::Gs;
    const uint64_t address = (operand.segment == SegmentBase::Fs ? registers.fs_base : 0) +
                             value_of(operand.base, registers, next) +
                             value_of(operand.index, registers, next) * operand.scale +
                             operand.displacement;
    step.writes.push_back({address, operand.size});
  }
  return step;
}

}  // namespace mvee::image
