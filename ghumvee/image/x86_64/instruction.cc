#include "ghumvee/image/instruction.h"

#include <capstone/capstone.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace mvee::image {
namespace {

struct Disassembly {
  unsigned id = X86_INS_INVALID;
  size_t length = 0;
  std::string text;
  std::vector<cs_x86_op> operands;  // the destination comes last
};

// Capstone fills global tables on first use without a lock, so all threads share one handle.
class Capstone {
 public:
  Capstone() {
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle_) != CS_ERR_OK) return;
    cs_option(handle_, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    scratch_ = cs_malloc(handle_);
  }

  std::optional<Disassembly> disassemble(Bytes code, uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const uint8_t* next = code.data();
    size_t size = code.size();
    if (scratch_ == nullptr || !cs_disasm_iter(handle_, &next, &size, &address, scratch_)) {
      return std::nullopt;
    }
    const cs_x86& detail = scratch_->detail->x86;
    Disassembly result{.id = scratch_->id,
                       .length = scratch_->size,
                       .text = scratch_->mnemonic,
                       .operands = {detail.operands, detail.operands + detail.op_count}};
    if (scratch_->op_str[0] != '\0') result.text += fmt::format(" {}", scratch_->op_str);
    return result;
  }

 private:
  std::mutex mutex_;
  csh handle_ = 0;
  cs_insn* scratch_ = nullptr;
};

std::optional<Disassembly> disassemble(Bytes code, uint64_t address) {
  static Capstone capstone;
  return capstone.disassemble(code, address);
}

// Gives nothing for a vector or 32-bit register.
std::optional<Register> address_register(x86_reg reg) {
  static constexpr std::array kInOrder = {
      X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX, X86_REG_RSP, X86_REG_RBP,
      X86_REG_RSI, X86_REG_RDI, X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
      X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15, X86_REG_RIP, X86_REG_INVALID};
  if (reg == X86_REG_RIZ) return Register::None;
  const auto* found = std::ranges::find(kInOrder, reg);
  if (found == kInOrder.end()) return std::nullopt;
  return static_cast<Register>(found - kInOrder.begin());
}

std::optional<MemoryOperand> describe(const cs_x86_op& operand) {
  const auto base = address_register(operand.mem.base);
  const auto index = address_register(operand.mem.index);
  if (!base || !index || operand.size == 0) return std::nullopt;
  MemoryOperand memory{.base = *base,
                       .index = *index,
                       .scale = static_cast<uint8_t>(operand.mem.scale),
                       .displacement = operand.mem.disp,
                       .size = operand.size};
  if (operand.mem.segment == X86_REG_FS) memory.segment = SegmentBase::Fs;
  if (operand.mem.segment == X86_REG_GS) memory.segment = SegmentBase::Gs;
  return memory;
}

bool is_among(unsigned id, std::initializer_list<x86_insn> ids) {
  return std::ranges::any_of(ids, [id](unsigned other) { return id == other; });
}

// Capstone 4's access flags call many stores reads, so a destination counts as written unless the
// instruction is listed here.
bool only_reads_destination(unsigned id) {
  return is_among(id,
                  {X86_INS_CMP,        X86_INS_TEST,        X86_INS_BT,         X86_INS_PUSH,
                   X86_INS_CALL,       X86_INS_JMP,         X86_INS_NOP,        X86_INS_MUL,
                   X86_INS_IMUL,       X86_INS_DIV,         X86_INS_IDIV,       X86_INS_CMPSB,
                   X86_INS_CMPSW,      X86_INS_CMPSD,       X86_INS_CMPSQ,      X86_INS_PREFETCH,
                   X86_INS_PREFETCHW,  X86_INS_PREFETCHNTA, X86_INS_PREFETCHT0, X86_INS_PREFETCHT1,
                   X86_INS_PREFETCHT2, X86_INS_FLD,         X86_INS_FILD,       X86_INS_FLDCW,
                   X86_INS_LDMXCSR,    X86_INS_CLFLUSH});
}

// Writes through a register that is no operand, or an amount that the encoding does not give.
bool has_hidden_destination(const Encoding& encoding, unsigned id) {
  if (encoding.is(0x101)) {  // clzero is among these
    return !is_among(id, {X86_INS_RDTSCP, X86_INS_XGETBV, X86_INS_XTEST});
  }
  if (encoding.is_within(0x1a6, 0x1a7) || encoding.is(0x2f8)) return true;  // PadLock, movdir64b
  return is_among(id, {X86_INS_MASKMOVQ, X86_INS_MASKMOVDQU, X86_INS_VMASKMOVDQU, X86_INS_ENTER,
                       X86_INS_LCALL, X86_INS_INSB, X86_INS_INSW, X86_INS_INSD});
}

// The destination, as capstone gives it, is not exactly what is written.
bool has_inexact_destination(const Encoding& encoding) {
  const bool saves_state = encoding.is_within(0xd8, 0xdf) || encoding.is(0x1ae) ||
                           (encoding.is(0x1c7) && encoding.extension != 1);
  const bool adds_bit_offset = encoding.is(0x1ab) || encoding.is(0x1b3) || encoding.is(0x1bb);
  const bool pops = encoding.is(0x8f);  // sees the stack pointer after the pop
  return saves_state || adds_bit_offset || pops || encoding.address_size_prefix ||
         encoding.scheme == Scheme::Evex;
}

void add_writes(const Encoding& encoding, const Disassembly& disassembly, Instruction& result) {
  const unsigned id = disassembly.id;
  result.writes_elsewhere = has_hidden_destination(encoding, id);
  if (is_among(id, {X86_INS_PUSH, X86_INS_PUSHF, X86_INS_PUSHFQ, X86_INS_CALL})) {
    result.writes.push_back({.base = Register::Rsp, .displacement = -8, .size = 8});
  }
  if (only_reads_destination(id)) return;

  // Where capstone's order of operands is not to be trusted, any of them may be the destination.
  const bool any_position = id == X86_INS_XCHG || encoding.is_within(0xd8, 0xdf) ||
                            encoding.is_within(0xd0, 0xd3) || encoding.scheme == Scheme::Evex;
  for (const cs_x86_op& operand : disassembly.operands) {
    if (operand.type != X86_OP_MEM) continue;
    if (!any_position && &operand != &disassembly.operands.back()) continue;
    const auto memory = describe(operand);
    if (memory && !has_inexact_destination(encoding)) {
      result.writes.push_back(*memory);
    } else {
      result.writes_elsewhere = true;
    }
  }
}

}  // namespace

std::optional<Instruction> decode_instruction(std::span<const uint8_t> code, uint64_t address) {
  const auto encoding = parse_encoding(code);
  if (!encoding) return std::nullopt;
  code = code.first(encoding->length);

  Instruction result{.length = encoding->length, .enters_kernel = encoding->flow() == Flow::Kernel};
  const auto disassembly = disassemble(code, address);
  if (!disassembly || disassembly->length != encoding->length) {
    result.text = fmt::format(".byte {:#04x}", fmt::join(code, ", "));
    result.writes_elsewhere = encoding->has_memory || encoding->scheme == Scheme::Legacy;
    return result;
  }
  result.recognised = true;
  result.text = disassembly->text;
  add_writes(*encoding, *disassembly, result);
  return result;
}

bool can_break_at(const Object& object, uint64_t offset) {
  uint64_t at = object.function_start(offset).value_or(offset);
  while (at < offset) {
    const auto encoding = parse_encoding(object.bytes().subspan(at));
    if (!encoding) return false;
    at += encoding->length;
  }
  return at == offset;
}

}  // namespace mvee::image
