#include "ghumvee/image/expression.h"

#include <libdwarf/dwarf.h>

#include <algorithm>
#include <vector>

namespace mvee::image {
namespace {

constexpr size_t kMaxSteps = 1000;

std::optional<uint64_t> apply_binary(uint8_t operation, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (operation) {
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_div:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : static_cast<uint64_t>(signed_left / signed_right);
    case DW_OP_mod:
      if (right == 0) return std::nullopt;
      return left % right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_shra:
      return signed_left >> std::min<uint64_t>(right, 63);
    case DW_OP_eq:
      return left == right;
    case DW_OP_ne:
      return left != right;
    case DW_OP_lt:
      return signed_left < signed_right;
    case DW_OP_le:
      return signed_left <= signed_right;
    case DW_OP_gt:
      return signed_left > signed_right;
    case DW_OP_ge:
      return signed_left >= signed_right;
    default:
      return std::nullopt;
  }
}

// Any error fails `code_`.
class Machine {
 public:
  Machine(Bytes expression, const FrameRegisters& registers, const AddressSpace& space)
      : code_(expression), registers_(registers), space_(space) {}

  std::optional<uint64_t> run(std::optional<uint64_t> initial) {
    if (initial) push(initial);
    for (size_t steps = 0; !code_.at_end(); ++steps) {
      if (steps == kMaxSteps) return std::nullopt;
      const auto operation = code_.read<uint8_t>();
      if (!load(operation) && !rearrange(operation)) compute(operation);
    }
    const uint64_t result = pop();
    if (!code_.ok()) return std::nullopt;
    return result;
  }

 private:
  void push(std::optional<uint64_t> value) {
    if (!value) code_.fail();
    stack_.push_back(value.value_or(0));
  }

  uint64_t pop() {
    const auto top = peek(0);
    if (!top) {
      code_.fail();
      return 0;
    }
    stack_.pop_back();
    return *top;
  }

  [[nodiscard]] std::optional<uint64_t> peek(size_t depth) const {
    if (depth >= stack_.size()) return std::nullopt;
    return stack_[stack_.size() - 1 - depth];
  }

  void push_register(uint64_t column) {
    const auto offset = static_cast<uint64_t>(code_.sleb());
    const auto value = column < kColumnCount ? registers_[column] : std::nullopt;
    push(value ? std::optional(*value + offset) : std::nullopt);
  }

  bool load(uint8_t operation) {
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
      push(operation - DW_OP_lit0);
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
      push_register(operation - DW_OP_breg0);
    } else if (operation == DW_OP_bregx) {
      push_register(code_.uleb());
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
      // They come in pairs, unsigned and signed, for each size.
      const size_t size = size_t{1} << ((operation - DW_OP_const1u) / 2);
      const bool is_signed = (operation - DW_OP_const1u) % 2 != 0;
      const auto value = static_cast<uint64_t>(code_.read_signed(size));
      push(is_signed ? value : value & (UINT64_MAX >> (64 - 8 * size)));
    } else if (operation == DW_OP_constu) {
      push(code_.uleb());
    } else if (operation == DW_OP_consts) {
      push(code_.sleb());
    } else if (operation == DW_OP_deref) {
      push(space_.read_word(pop()));
    } else if (operation == DW_OP_deref_size) {
      push(space_.read_word(pop(), code_.read<uint8_t>()));
    } else {
      return false;
    }
    return true;
  }

  void sink_top(size_t depth) {
    if (depth >= stack_.size()) return code_.fail();
    const auto entries = std::span(stack_).last(depth + 1);
    std::rotate(entries.begin(), entries.end() - 1, entries.end());
  }

  bool rearrange(uint8_t operation) {
    if (operation == DW_OP_dup) {
      push(peek(0));
    } else if (operation == DW_OP_over) {
      push(peek(1));
    } else if (operation == DW_OP_pick) {
      push(peek(code_.read<uint8_t>()));
    } else if (operation == DW_OP_drop) {
      pop();
    } else if (operation == DW_OP_swap) {
      sink_top(1);
    } else if (operation == DW_OP_rot) {
      sink_top(2);
    } else if (operation == DW_OP_skip || operation == DW_OP_bra) {
      const auto distance = static_cast<uint64_t>(code_.read_signed(2));
      if (operation == DW_OP_skip || pop() != 0) code_.seek(code_.position() + distance);
    } else {
      return operation == DW_OP_nop;
    }
    return true;
  }

  void compute(uint8_t operation) {
    const uint64_t top = pop();
    if (operation == DW_OP_abs) {
      push(static_cast<int64_t>(top) < 0 ? -top : top);
    } else if (operation == DW_OP_neg) {
      push(-top);
    } else if (operation == DW_OP_not) {
      push(~top);
    } else if (operation == DW_OP_plus_uconst) {
      push(top + code_.uleb());
    } else {
      push(apply_binary(operation, pop(), top));
    }
  }

  ByteReader code_;
  const FrameRegisters& registers_;
  const AddressSpace& space_;
  std::vector<uint64_t> stack_;
};

}  // namespace

std::optional<uint64_t> evaluate(Bytes expression, std::optional<uint64_t> initial,
                                 const FrameRegisters& registers, const AddressSpace& space) {
  return Machine(expression, registers, space).run(initial);
}

}  // namespace mvee::image
