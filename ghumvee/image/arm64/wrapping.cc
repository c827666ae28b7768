// The function's first instruction becomes a jump to the trampoline. loader/stub/arm64/vdso.S says
// what the wrapper expects.
#include "ghumvee/image/wrapping.h"

#include <cstring>

#include "ghumvee/arch/trapped.h"
#include "ghumvee/image/arm64/word.h"

namespace mvee::image {
namespace {

// The trampoline: up to three instructions that fill the frame, and then these.
constexpr uint64_t kDisplaced = 32;
constexpr uint64_t kWrapperWord = 64;
constexpr uint64_t kAddressWord = 72;

class Assembler {
 public:
  explicit Assembler(uint64_t address) : address_(address) {}

  void emit(uint32_t word) { append(&word, sizeof word); }
  void put_word(uint64_t offset, uint64_t word) {
    code.resize(offset);
    append(&word, sizeof word);
  }
  void jump(uint64_t target) {
    const uint64_t distance = target - address_ - code.size();
    is_in_reach &= distance + kJumpReach < 2 * kJumpReach;
    emit(0x14000000 | (distance >> 2 & 0x3ffffff));
  }
  // For `adr` and `ldr`, which have the distance in instructions from bit 5.
  void refer(uint32_t word, uint64_t offset) { emit(word | (offset - code.size()) >> 2 << 5); }

  std::vector<uint8_t> code;
  bool is_in_reach = true;

 private:
  void append(const void* bytes, size_t size) {
    code.resize(code.size() + size);
    std::memcpy(&code[code.size() - size], bytes, size);
  }

  uint64_t address_;
};

bool is_address(Word word) { return word.is(0x1f000000, 0x10000000); }

// What `adr` or `adrp` computes.
uint64_t address_in(Word word, uint64_t place) {
  const uint64_t distance = word.signed_field(5, 19) * 4 + word.field(29, 2);
  return word.bit(31) ? (place & ~uint64_t{0xfff}) + (distance << 12) : place + distance;
}

bool jumps_to_start(Bytes code) {
  for (size_t offset = 0; offset < code.size(); offset += Word::kSize) {
    const Word word = Word::at(code, offset);
    if ((word.is_jump() || word.branch_width() != 0) && offset + word.distance() == 0) return true;
  }
  return false;
}

void enter_wrapper(Assembler& out, Output output) {
  constexpr uint32_t kPushPair = 0xa9be03e0;  // stp x0, x0, [sp, #-32]!
  if (output == Output{}) {
    out.emit(0xd10043f0);  // sub x16, sp, #16
    out.emit(0xd2800111);  // mov x17, #8
    out.emit(kPushPair | 16 | 17 << 10);
  } else {
    out.emit(kPushPair | (output.buffer - 1) | (output.length - 1) << 10);
  }
  out.refer(0x10000010, kDisplaced);    // adr x16
  out.refer(0x58000011, kWrapperWord);  // ldr x17
  out.emit(0xd61f0220);                 // br x17
  out.code.resize(kDisplaced);
}

void move(Assembler& out, Word word, uint64_t address) {
  if (word.is_jump()) return out.jump(address + word.distance());
  if (const unsigned width = word.branch_width()) {
    out.emit((word.bits & ~(((1U << width) - 1) << 5)) | 2 << 5);
    out.jump(address + Word::kSize);
    return out.jump(address + word.distance());
  }
  if (is_address(word)) {
    out.refer(0x58000000 | word.target(), kAddressWord);
  } else {
    out.emit(word.bits);
  }
  out.jump(address + Word::kSize);
}

}  // namespace

std::variant<Wrapping, Obstacle> wrap_function(const FunctionCode& function, Output output,
                                               uint64_t trampoline, uint64_t wrapper) {
  if (function.code.size() < Word::kSize) return Obstacle{"its size is not known"};
  if (jumps_to_start(function.code)) return Obstacle{"it jumps back to its first instruction"};
  const Word first = Word::at(function.code, 0);
  if (first.is_call() || first.is(0x3b000000, 0x18000000)) {
    return Obstacle{"its first instruction cannot be moved"};
  }
  Assembler out(trampoline);
  enter_wrapper(out, output);
  move(out, first, function.address);
  out.put_word(kWrapperWord, wrapper);
  out.put_word(kAddressWord, address_in(first, function.address));

  Assembler entry(function.address);
  entry.jump(trampoline);
  if (!out.is_in_reach || !entry.is_in_reach) return Obstacle{"its trampoline is too far away"};
  return Wrapping{std::move(entry.code), std::move(out.code)};
}

std::vector<uint8_t> pass_counter(uint64_t count) {
  constexpr uint64_t kCountWord = 40;
  Assembler out(0);
  out.refer(0x58000011, kCountWord);  // ldr x17
  out.emit(0xf90003e0);               // str x0, [sp]
  out.emit(0xf9400220);               // ldr x0, [x17]
  out.emit(0xf1000400);               // subs x0, x0, #1
  out.emit(0xf9000220);               // str x0, [x17]
  out.emit(0xf84207e0);               // ldr x0, [sp], #32
  out.emit(0x5400004c);               // b.gt past the brk
  out.emit(0xd4200000);               // brk #0
  out.emit(0xd61f0200);               // br x16
  out.put_word(kCountWord, count);
  return std::move(out.code);
}

}  // namespace mvee::image
