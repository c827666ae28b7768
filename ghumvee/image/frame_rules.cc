#include "ghumvee/image/frame_rules.h"

#include <libdwarf/dwarf.h>

#include <vector>

#include "ghumvee/image/expression.h"

namespace mvee::image {
namespace {

constexpr size_t kMaxRememberedRows = 64;
constexpr size_t kMaxInstructions = 1 << 20;

// How to get a value. Offsets wrap around, so they need no sign.
struct Rule {
  enum class Kind : uint8_t { Same, Undefined, FrameOffset, RegisterOffset, Expression };
  Kind kind = Kind::Same;
  bool is_address = false;  // the result is where the value is stored
  uint64_t column = 0;
  uint64_t offset = 0;
  Bytes expression;
};

struct Row {
  Rule frame_address{.kind = Rule::Kind::Undefined};
  std::array<Rule, kColumnCount> columns;
};

// Any error fails `code_`.
class RowBuilder {
 public:
  RowBuilder(const FrameEntry& entry, uint64_t address)
      : entry_(entry), wanted_(address), location_(entry.start) {}

  std::optional<Row> build() {
    if (!run(entry_.initial_instructions)) return std::nullopt;
    initial_ = row_;
    if (!run(entry_.instructions)) return std::nullopt;
    return row_;
  }

 private:
  bool run(Bytes instructions) {
    code_ = ByteReader(instructions);
    for (size_t count = 0; !code_.at_end() && location_ <= wanted_; ++count) {
      const auto operation = code_.read<uint8_t>();
      const bool known = advance(operation) || define_frame(operation) ||
                         define_column(operation) || manage_rows(operation);
      if (!known || count == kMaxInstructions) return false;
    }
    return code_.ok();
  }

  uint64_t unsigned_offset() { return code_.uleb() * static_cast<uint64_t>(entry_.data_alignment); }
  uint64_t signed_offset() {
    return static_cast<uint64_t>(code_.sleb()) * static_cast<uint64_t>(entry_.data_alignment);
  }

  bool advance(uint8_t operation) {
    uint64_t steps = 0;
    if ((operation & 0xc0) == DW_CFA_advance_loc) {
      steps = operation & 0x3f;
    } else if (operation == DW_CFA_advance_loc1) {
      steps = code_.read<uint8_t>();
    } else if (operation == DW_CFA_advance_loc2) {
      steps = code_.read<uint16_t>();
    } else if (operation == DW_CFA_advance_loc4) {
      steps = code_.read<uint32_t>();
    } else {
      return false;
    }
    location_ += steps * entry_.code_alignment;
    return true;
  }

  bool define_frame(uint8_t operation) {
    Rule& rule = row_.frame_address;
    switch (operation) {
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
        rule.column = code_.uleb();
        rule.offset = operation == DW_CFA_def_cfa ? code_.uleb() : signed_offset();
        rule.kind = Rule::Kind::RegisterOffset;
        return true;
      case DW_CFA_def_cfa_register:
        rule.column = code_.uleb();
        rule.kind = Rule::Kind::RegisterOffset;
        return true;
      case DW_CFA_def_cfa_offset:
        rule.offset = code_.uleb();
        return true;
      case DW_CFA_def_cfa_offset_sf:
        rule.offset = signed_offset();
        return true;
      case DW_CFA_def_cfa_expression:
        rule.expression = code_.take(code_.uleb());
        rule.kind = Rule::Kind::Expression;
        return true;
      default:
        return false;
    }
  }

  // Reads the operands that follow the column.
  std::optional<Rule> read_rule(uint8_t operation, uint64_t column) {
    using enum Rule::Kind;
    switch (operation) {
      case DW_CFA_offset:
      case DW_CFA_offset_extended:
        return Rule{.kind = FrameOffset, .is_address = true, .offset = unsigned_offset()};
      case DW_CFA_offset_extended_sf:
        return Rule{.kind = FrameOffset, .is_address = true, .offset = signed_offset()};
      case DW_CFA_val_offset:
        return Rule{.kind = FrameOffset, .offset = unsigned_offset()};
      case DW_CFA_val_offset_sf:
        return Rule{.kind = FrameOffset, .offset = signed_offset()};
      case DW_CFA_register:
        return Rule{.kind = RegisterOffset, .column = code_.uleb()};
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        return Rule{.kind = Expression,
                    .is_address = operation == DW_CFA_expression,
                    .expression = code_.take(code_.uleb())};
      case DW_CFA_undefined:
        return Rule{.kind = Undefined};
      case DW_CFA_same_value:
        return Rule{};
      case DW_CFA_restore:
      case DW_CFA_restore_extended:
        return column < kColumnCount ? initial_.columns[column] : Rule{};
      default:
        return std::nullopt;
    }
  }

  bool define_column(uint8_t operation) {
    const ByteReader before = code_;
    const bool holds_column = (operation & 0xc0) != 0;
    const uint64_t column = holds_column ? operation & 0x3f : code_.uleb();
    const auto rule = read_rule(holds_column ? operation & 0xc0 : operation, column);
    if (!rule) {
      code_ = before;
      return false;
    }
    if (column < kColumnCount) row_.columns[column] = *rule;  // the rest are vector registers
    return true;
  }

  bool manage_rows(uint8_t operation) {
    if (operation == DW_CFA_remember_state && remembered_.size() < kMaxRememberedRows) {
      remembered_.push_back(row_);
    } else if (operation == DW_CFA_restore_state && !remembered_.empty()) {
      row_ = remembered_.back();
      remembered_.pop_back();
    } else if (operation == DW_CFA_GNU_args_size) {
      code_.uleb();
    } else {
      // The second says on arm64 that the return address is signed from here on, or no longer.
      return operation == DW_CFA_nop || operation == DW_CFA_GNU_window_save;
    }
    return true;
  }

  const FrameEntry& entry_;
  uint64_t wanted_;
  uint64_t location_;
  ByteReader code_{{}};
  Row row_;
  Row initial_;
  std::vector<Row> remembered_;
};

std::optional<uint64_t> apply(const Rule& rule, std::optional<uint64_t> frame_address,
                              const FrameRegisters& registers, const AddressSpace& space) {
  std::optional<uint64_t> value;
  if (rule.kind == Rule::Kind::Expression) {
    value = evaluate(rule.expression, frame_address, registers, space);
  } else {
    if (rule.kind == Rule::Kind::FrameOffset) value = frame_address;
    if (rule.kind == Rule::Kind::RegisterOffset && rule.column < kColumnCount) {
      value = registers[rule.column];
    }
    if (value) *value += rule.offset;
  }
  return value && rule.is_address ? space.read_word(*value) : value;
}

}  // namespace

std::optional<FrameRegisters> caller_registers(const FrameEntry& entry, uint64_t address,
                                               const FrameRegisters& registers,
                                               const AddressSpace& space) {
  const auto row = RowBuilder(entry, address).build();
  if (!row || entry.return_address_column >= kColumnCount) return std::nullopt;
  const auto frame_address = apply(row->frame_address, std::nullopt, registers, space);
  if (!frame_address) return std::nullopt;

  FrameRegisters caller = registers;
  caller[kStackPointerColumn] = frame_address;
  caller[kPcColumn].reset();
  for (size_t column = 0; column < kColumnCount; ++column) {
    const Rule& rule = row->columns[column];
    if (rule.kind != Rule::Kind::Same)
      caller[column] = apply(rule, frame_address, registers, space);
  }
  caller[kPcColumn] = caller[entry.return_address_column];
  return caller;
}

}  // namespace mvee::image
