// Runs the programs in .debug_line, whose output is the table of source lines.
//
// libdwarf 20210528 starts a DWARF 5 sequence in file 0 rather than 1, which puts every function
// that comes first in a unit into the wrong file if it was defined in a header.
#pragma once

#include <cstdint>
#include <vector>

#include "ghumvee/image/byte_reader.h"

namespace mvee::image {

struct LineRow {
  uint64_t address = 0;
  uint64_t file = 1;
  uint64_t line = 1;
  bool is_statement = false;
  bool ends_sequence = false;
};

class LineProgram {
 public:
  LineProgram(Bytes section, uint64_t offset);

  // It need not be that of the unit.
  [[nodiscard]] unsigned version() const { return version_; }
  // Up to the first damage.
  [[nodiscard]] std::vector<LineRow> rows() const;

 private:
  // Each tells whether `row` is now to be added to the table.
  bool run_standard(uint8_t opcode, ByteReader& code, LineRow& row) const;
  static bool run_extended(ByteReader& code, LineRow& row);

  uint16_t version_ = 0;
  uint8_t address_unit_ = 0;
  bool starts_as_statement_ = false;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  uint8_t first_special_ = 0;
  Bytes operand_counts_;
  Bytes code_;
};

}  // namespace mvee::image
