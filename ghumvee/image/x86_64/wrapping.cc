#include "ghumvee/image/wrapping.h"

#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "ghumvee/image/encoding.h"

namespace mvee::image {
namespace {

constexpr uint8_t kInt3 = 0xcc;
constexpr uint8_t kJump = 0xe9;
constexpr std::array<Register, kRegisterArguments> kArguments = {
    Register::Rdi, Register::Rsi, Register::Rdx, Register::Rcx, Register::R8, Register::R9};

// A trampoline begins with three addresses, and its code follows them.
constexpr size_t kWrapperWord = 0;
constexpr size_t kPrologueWord = 8;
constexpr size_t kResumeWord = 16;
constexpr size_t kEntry = 24;

class Assembler {
 public:
  explicit Assembler(uint64_t address) : address_(address) {}

  [[nodiscard]] uint64_t here() const { return address_ + code.size(); }
  void emit(std::initializer_list<uint8_t> bytes) { code.insert(code.end(), bytes); }

  template <class T>
  void store(size_t offset, T value) {
    std::memcpy(&code[offset], &value, sizeof value);
  }

  // Fills in a displacement of the instruction that was emitted last.
  void aim(size_t offset, uint64_t target) {
    const auto distance = static_cast<int64_t>(target - here());
    is_in_reach &= std::in_range<int32_t>(distance);
    store(offset, static_cast<int32_t>(distance));
  }

  void relative(std::initializer_list<uint8_t> opcode, uint64_t target) {
    emit(opcode);
    emit({0, 0, 0, 0});
    aim(code.size() - sizeof(int32_t), target);
  }

  void push(Register reg) {
    if (reg >= Register::R8) emit({0x41});
    emit({static_cast<uint8_t>(0x50 | (static_cast<unsigned>(reg) & 7))});
  }
  void push_word(size_t offset) { relative({0xff, 0x35}, address_ + offset); }
  void jump_through_word(size_t offset) { relative({0xff, 0x25}, address_ + offset); }

  std::vector<uint8_t> code;
  bool is_in_reach = true;

 private:
  uint64_t address_;
};

bool is_padding(Bytes code, size_t needed) {
  for (size_t offset = 0; offset < needed;) {
    const auto encoding = parse_encoding(code.subspan(offset));
    if (!encoding || !(encoding->is_nop() || encoding->is(kInt3))) return false;
    offset += encoding->length;
  }
  return true;
}

// Collects the instructions that the jump overwrites.
std::optional<Obstacle> examine(const FunctionCode& function, std::vector<Encoding>& prologue) {
  size_t displaced = 0;
  uint64_t first_target = UINT64_MAX;
  for (size_t offset = 0; offset < function.code.size();) {
    const auto encoding = parse_encoding(function.code.subspan(offset));
    if (!encoding) return Obstacle{"its code cannot be decoded"};
    if (offset < kEntryJumpLength) {
      prologue.push_back(*encoding);
      displaced += encoding->length;
    }
    // A recursive call is wrapped like any other, but a loop would add a frame in each round.
    if (encoding->is_relative && (encoding->target(offset) != 0 || !encoding->is(0xe8))) {
      first_target = std::min(first_target, encoding->target(offset));
    }
    offset += encoding->length;
  }
  if (prologue.empty()) return Obstacle{"its size is unknown"};
  if (first_target < std::max(displaced, kEntryJumpLength)) {
    return Obstacle{"it branches into its first five bytes"};
  }
  if (displaced < kEntryJumpLength && (prologue.back().flow() != Flow::Leave ||
                                       !is_padding(function.after, kEntryJumpLength - displaced))) {
    return Obstacle{"it is shorter than five bytes, and no padding follows"};
  }
  return std::nullopt;
}

void copy(Assembler& out, Bytes original, const Encoding& encoding, uint64_t address) {
  const size_t start = out.code.size();
  out.code.insert(out.code.end(), original.begin(), original.end());
  if (encoding.base != Register::Rip) return;
  out.aim(start + encoding.displacement_offset,
          address + encoding.length + static_cast<uint64_t>(int64_t{encoding.displacement}));
}

// The callee returns to the function itself, since no unwinder knows the trampoline.
bool move_call(Assembler& out, Bytes original, const Encoding& encoding, uint64_t address) {
  constexpr uint8_t kCallToJump = (2 ^ 4) << 3;  // in the ModRM byte
  out.push_word(kResumeWord);
  if (encoding.is_relative) {
    out.relative({kJump}, encoding.target(address));
    return true;
  }
  const size_t modrm = out.code.size() + encoding.opcode_offset + 1;
  copy(out, original, encoding, address);
  out.code[modrm] ^= kCallToJump;
  return encoding.extension == 2 && encoding.base != Register::Rsp;
}

bool move(Assembler& out, Bytes original, const Encoding& encoding, uint64_t address,
          bool is_last) {
  if (encoding.base == Register::Rip && encoding.address_size_prefix) return false;
  if (encoding.flow() == Flow::Call) return is_last && move_call(out, original, encoding, address);
  if (encoding.is_conditional_jump()) {
    out.relative({0x0f, static_cast<uint8_t>(0x80 | (encoding.opcode & 0x0f))},
                 encoding.target(address));
  } else if (encoding.is(kJump) || encoding.is(0xeb)) {
    out.relative({kJump}, encoding.target(address));
  } else if (encoding.is_relative || encoding.flow() == Flow::Kernel) {
    return false;
  } else {
    copy(out, original, encoding, address);
  }
  return true;
}

void enter_wrapper(Assembler& out, Output output) {
  out.push(Register::Rax);
  if (output == Output{}) {
    out.push(Register::Rsp);
    out.emit({0x6a, sizeof(uint64_t)});  // push $8
  } else {
    out.push(kArguments.at(output.buffer - 1));
    out.push(kArguments.at(output.length - 1));
  }
  out.push_word(kPrologueWord);
  out.jump_through_word(kWrapperWord);
}

}  // namespace

std::variant<Wrapping, Obstacle> wrap_function(const FunctionCode& function, Output output,
                                               uint64_t trampoline, uint64_t wrapper) {
  std::vector<Encoding> prologue;
  if (const auto obstacle = examine(function, prologue)) return *obstacle;

  Assembler out(trampoline);
  out.code.resize(kEntry);
  enter_wrapper(out, output);
  out.store(kWrapperWord, wrapper);
  out.store(kPrologueWord, out.here());
  size_t offset = 0;
  for (const Encoding& encoding : prologue) {
    if (!move(out, function.code.subspan(offset, encoding.length), encoding,
              function.address + offset, &encoding == &prologue.back())) {
      return Obstacle{"one of its first instructions cannot be moved"};
    }
    offset += encoding.length;
  }
  out.store(kResumeWord, function.address + offset);
  out.relative({kJump}, function.address + offset);

  Assembler entry(function.address);
  entry.relative({kJump}, trampoline + kEntry);
  entry.code.resize(std::max(offset, kEntryJumpLength), kInt3);
  if (!out.is_in_reach || !entry.is_in_reach) return Obstacle{"its trampoline is too far away"};
  return Wrapping{std::move(entry.code), std::move(out.code)};
}

std::vector<uint8_t> pass_counter(uint64_t count) {
  std::vector<uint8_t> code{
      0x48, 0xb8, 0,    0,    0,    0, 0, 0, 0, 0,  // movabs $count, %rax
      0x48, 0xff, 0x08,                             // decq (%rax)
      0x48, 0x8b, 0x44, 0x24, 0x18,                 // mov 24(%rsp), %rax
      0x7f, 0x01,                                   // jg past the int3
      0xcc,                                         //
      0x48, 0x8d, 0x64, 0x24, 0x20,                 // lea 32(%rsp), %rsp
      0xff, 0x64, 0x24, 0xe0,                       // jmp *-32(%rsp)
  };
  std::memcpy(&code[2], &count, sizeof count);
  return code;
}

}  // namespace mvee::image
