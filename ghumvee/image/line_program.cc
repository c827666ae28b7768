#include "ghumvee/image/line_program.h"

#include <libdwarf/dwarf.h>

namespace mvee::image {

LineProgram::LineProgram(Bytes section, uint64_t offset) {
  ByteReader outer(section, offset);
  const auto length = outer.read<uint32_t>();
  const bool is_long = length == UINT32_MAX;
  ByteReader unit(outer.take(is_long ? outer.read<uint64_t>() : length));
  version_ = unit.read<uint16_t>();
  if (version_ >= 5) unit.take(2);  // the sizes of an address and a segment selector

  ByteReader header(unit.take(is_long ? unit.read<uint64_t>() : unit.read<uint32_t>()));
  address_unit_ = header.read<uint8_t>();
  if (version_ >= 4) header.take(1);  // operations in an instruction, which is one
  starts_as_statement_ = header.read<uint8_t>() != 0;
  line_base_ = header.read<int8_t>();
  line_range_ = header.read<uint8_t>();
  first_special_ = header.read<uint8_t>();
  operand_counts_ = header.take(first_special_ - 1U);
  if (header.ok() && line_range_ != 0) code_ = unit.rest();
}

std::vector<LineRow> LineProgram::rows() const {
  const LineRow initial{.is_statement = starts_as_statement_};
  std::vector<LineRow> rows;
  LineRow row = initial;
  for (ByteReader code(code_); !code.at_end();) {
    const auto opcode = code.read<uint8_t>();
    if (opcode >= first_special_) {
      const int steps = opcode - first_special_;
      row.address += steps / line_range_ * address_unit_;
      row.line += line_base_ + steps % line_range_;
    } else if (!(opcode == 0 ? run_extended(code, row) : run_standard(opcode, code, row))) {
      continue;
    }
    rows.push_back(row);
    if (row.ends_sequence) row = initial;
  }
  return rows;
}

bool LineProgram::run_standard(uint8_t opcode, ByteReader& code, LineRow& row) const {
  switch (opcode) {
    case DW_LNS_copy:
      return true;
    case DW_LNS_advance_pc:
      row.address += code.uleb() * address_unit_;
      break;
    case DW_LNS_const_add_pc:
      row.address += (UINT8_MAX - first_special_) / line_range_ * address_unit_;
      break;
    case DW_LNS_fixed_advance_pc:
      row.address += code.read<uint16_t>();
      break;
    case DW_LNS_advance_line:
      row.line += code.sleb();
      break;
    case DW_LNS_set_file:
      row.file = code.uleb();
      break;
    case DW_LNS_negate_stmt:
      row.is_statement = !row.is_statement;
      break;
    default:
      for (int count = operand_counts_[opcode - 1]; count > 0; --count) code.uleb();
  }
  return false;
}

bool LineProgram::run_extended(ByteReader& code, LineRow& row) {
  ByteReader operands(code.take(code.uleb()));
  const auto opcode = operands.read<uint8_t>();
  if (opcode == DW_LNE_set_address) row.address = operands.read<uint64_t>();
  row.ends_sequence = opcode == DW_LNE_end_sequence;
  return row.ends_sequence;
}

}  // namespace mvee::image
