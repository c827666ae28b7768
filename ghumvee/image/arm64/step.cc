#include "ghumvee/image/step.h"

#include <cstring>

#include "ghumvee/image/arm64/word.h"

namespace mvee::image {
namespace {

uint64_t value_of(const Registers& registers, unsigned number) {
  return number == Word::kStackOrZero ? 0 : registers.regs[number];
}

uint64_t base_of(Word word, const Registers& registers) {
  return word.source() == Word::kStackOrZero ? registers.sp() : registers.regs[word.source()];
}

Step writing(uint64_t address, size_t size) { return {.writes = {{address, size}}}; }

// The exclusive and the ordered accesses, and compare-and-swap.
std::optional<Step> foresee_ordered(Word word, const Registers& registers) {
  const uint64_t address = base_of(word, registers);
  const bool is_exclusive_store = !word.bit(23) && !word.bit(22) && (!word.bit(21) || word.bit(31));
  if (!is_exclusive_store) return writing(address, 16);
  if (word.bit(21)) return std::nullopt;  // of a pair
  const size_t size = size_t{1} << word.field(30, 2);
  Step step = writing(address, size);
  Step::ExclusiveStore& store = step.exclusive.emplace(std::vector<uint8_t>(size), registers);
  const uint64_t value = value_of(registers, word.target());
  std::memcpy(store.value.data(), &value, size);
  if (const unsigned status = word.field(16, 5); status != Word::kStackOrZero) {
    store.after.regs[status] = 0;
  }
  store.after.first_argument = store.after.regs[0];
  store.after.pc() += Word::kSize;
  return step;
}

Step foresee_pair(Word word, const Registers& registers) {
  if (word.bit(22)) return {};
  const unsigned kind = word.field(30, 2);
  if (!word.bit(26) && kind == 1) return {.writes_elsewhere = true};  // stores a tag too
  const int64_t size = word.bit(26) ? 4 << kind : kind == 0 ? 4 : 8;
  const bool indexes_after = word.field(23, 2) == 1;
  return writing(base_of(word, registers) + (indexes_after ? 0 : word.signed_field(15, 7) * size),
                 2 * size);
}

uint64_t index_of(Word word, const Registers& registers, unsigned scale) {
  uint64_t index = value_of(registers, word.field(16, 5));
  if (!word.bit(13)) {
    index = word.bit(15) ? static_cast<int64_t>(static_cast<int32_t>(index))
                         : static_cast<uint32_t>(index);
  }
  return word.bit(12) ? index << scale : index;
}

Step foresee_single(Word word, const Registers& registers) {
  const uint64_t base = base_of(word, registers);
  const bool is_vector = word.bit(26);
  const unsigned scale = word.field(30, 2) + (is_vector && word.bit(23) ? 4 : 0);
  const size_t size = size_t{1} << scale;
  const unsigned mode = word.field(10, 2);
  const bool has_register = !word.bit(24) && word.bit(21);
  if (has_register && mode == 0) return writing(base, 64);  // an atomic operation
  if (word.bit(22) || (!is_vector && word.bit(23)) || (has_register && mode != 2)) return {};
  if (word.bit(24)) return writing(base + word.field(10, 12) * size, size);
  if (has_register) return writing(base + index_of(word, registers, scale), size);
  return writing(base + (mode == 1 ? 0 : word.signed_field(12, 9)), size);
}

}  // namespace

std::optional<Step> foresee_step(Bytes code, const Registers& registers) {
  const Word word = Word::at(code, 0);
  const bool enters_kernel = word.is(0xff000000, 0xd4000000);
  // The state of SVE and SME is not among the registers that are compared.
  const bool is_scalable = word.is(0x1a000000, 0);
  if (enters_kernel || is_scalable) return std::nullopt;
  if (word.is(0xfff80000, 0xd5080000)) return Step{.writes_elsewhere = true};  // such as dc zva
  const bool touches_memory = word.is(0x0a000000, 0x08000000);
  if (!touches_memory || word.is(0x3b000000, 0x18000000)) return Step{};
  if (word.is(0x3f000000, 0x08000000)) return foresee_ordered(word, registers);
  if (word.is(0x3a000000, 0x28000000)) return foresee_pair(word, registers);
  if (word.is(0x3a000000, 0x38000000)) return foresee_single(word, registers);
  return Step{.writes_elsewhere = true};
}

}  // namespace mvee::image
