#include "ghumvee/image/instruction.h"

#include <capstone/capstone.h>
#include <fmt/format.h>

#include <mutex>

#include "ghumvee/image/arm64/word.h"

namespace mvee::image {

// Only for messages; step.cc tells what an instruction writes.
std::optional<Instruction> decode_instruction(std::span<const uint8_t> code, uint64_t address) {
  if (code.size() < Word::kSize) return std::nullopt;
  Instruction result{.length = Word::kSize,
                     .text = fmt::format(".inst {:#010x}", Word::at(code, 0).bits),
                     .writes_elsewhere = true};
  // Capstone fills global tables on first use without a lock.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  csh handle = 0;
  cs_insn* found = nullptr;
  if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &handle) != CS_ERR_OK) return result;
  if (cs_disasm(handle, code.data(), Word::kSize, address, 1, &found) == 1) {
    result.recognised = true;
    result.text = found->mnemonic;
    if (found->op_str[0] != '\0') result.text += fmt::format(" {}", found->op_str);
    cs_free(found, 1);
  }
  cs_close(&handle);
  return result;
}

// A step between a load-exclusive and its store makes the store fail, and the loop come round
// again.
bool can_break_at(const Object& object, uint64_t offset) {
  constexpr uint64_t kLongestSequence = 32 * Word::kSize;
  if (offset % Word::kSize != 0) return false;
  const uint64_t start = object.function_start(offset).value_or(0);
  for (uint64_t back = 0; back <= std::min(kLongestSequence, offset - start); back += Word::kSize) {
    const Word word = Word::at(object.bytes(), offset - back);
    if (word.is(0x3f800000, 0x08000000)) return !word.bit(22) && back != 0;
  }
  return true;
}

}  // namespace mvee::image
