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
  // The function at `address`, followed by what is inlined there.
  std::vector<Entry> scopes_at(const Entry& root, uint64_t address);
  const Unit& tables_of(const Entry& root);

  const Dwarf& dwarf_;
  std::optional<EntryIndex> listed_units_;
  std::optional<EntryIndex> all_units_;
  // By a unit's offset, and whether all of it was searched or only its namespaces.
  std::map<std::pair<uint64_t, bool>, EntryIndex> functions_;
  std::map<uint64_t, Unit> units_;
};

}  // namespace mvee::image
