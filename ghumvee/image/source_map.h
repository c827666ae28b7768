// Maps between addresses and source code. Like dwarf.h, this is for use within run_isolated.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/image/dwarf.h"

namespace mvee::image {

// Each part is empty or zero where it is not known.
struct SourcePosition {
  std::string function;
  std::string file;
  uint64_t line = 0;
};

class SourceMap {
 public:
  explicit SourceMap(const Dwarf& dwarf) : dwarf_(dwarf) {}

  // The inlined functions at `address`, innermost first, and then the function that holds them.
  // Names may be mangled.
  std::vector<SourcePosition> positions_at(uint64_t address);

  // Where each copy of a line begins. `file` is the end of a path. A line without code stands for
  // the next one that has some.
  std::vector<uint64_t> addresses_of(std::string_view file, uint64_t line);

 private:
  struct Unit {
    std::vector<std::string> files;
    std::vector<LineRow> lines;
  };

  std::optional<Entry> unit_at(uint64_t address);
  const Unit& tables_of(const Entry& root);

  const Dwarf& dwarf_;
  std::optional<std::vector<Dwarf::UnitRange>> index_;
  bool index_is_complete_ = false;
  std::map<uint64_t, Unit> units_;
};

}  // namespace mvee::image
