// The tree of debugging entries and the line tables. The only user of libdwarf.
//
// libdwarf can crash or loop on damaged input, so all of this is for use within run_isolated. Since
// that process is about to end, little is freed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ghumvee/image/debug_files.h"
#include "ghumvee/image/line_program.h"

struct Dwarf_Debug_s;
struct Dwarf_Die_s;

namespace mvee::image {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  // The linker moves the code that it has dropped to address zero.
  [[nodiscard]] bool contains(uint64_t address) const {
    return start != 0 && start <= address && address < end;
  }
};

// Gives the offset of the entry for each range.
using EntryIndex = std::vector<std::pair<AddressRange, uint64_t>>;

class Dwarf;

// A debugging information entry. Tags and attributes are DWARF's numbers.
class Entry {
 public:
  Entry(const Dwarf& dwarf, Dwarf_Die_s* die);

  [[nodiscard]] unsigned tag() const;
  [[nodiscard]] uint64_t offset() const;
  [[nodiscard]] std::optional<Entry> first_child() const;
  [[nodiscard]] std::optional<Entry> next_sibling() const;
  [[nodiscard]] std::optional<Entry> unit() const;

  [[nodiscard]] std::optional<std::string_view> string(uint16_t attribute) const;
  [[nodiscard]] std::optional<uint64_t> number(uint16_t attribute) const;
  [[nodiscard]] std::optional<Entry> reference(uint16_t attribute) const;
  [[nodiscard]] std::vector<AddressRange> ranges() const;

  // For the entry of a unit. Rows and DW_AT_call_file give indexes into `files`.
  [[nodiscard]] std::vector<std::string> files() const;
  [[nodiscard]] std::vector<LineRow> lines() const;

 private:
  [[nodiscard]] unsigned version() const;
  [[nodiscard]] LineProgram line_program() const;
  [[nodiscard]] std::vector<AddressRange> ranges_of_version_4(uint64_t offset) const;

  const Dwarf* dwarf_;
  std::shared_ptr<Dwarf_Die_s> die_;
};

class Dwarf {
 public:
  // Unpacks the sections that the constructor needs. This is safe outside run_isolated.
  static std::vector<DebugSection> load_sections(const std::shared_ptr<const Object>& object);

  // Both arguments must outlive this. If libdwarf refuses the sections, there are no entries.
  explicit Dwarf(const std::vector<DebugSection>& sections, const Dwarf* supplement = nullptr);
  Dwarf(const Dwarf&) = delete;
  Dwarf& operator=(const Dwarf&) = delete;
  ~Dwarf();

  // From .debug_aranges, which some compilers leave out.
  [[nodiscard]] EntryIndex unit_index() const;
  [[nodiscard]] std::vector<Entry> units() const;
  [[nodiscard]] std::optional<Entry> entry_at(uint64_t offset) const;

 private:
  friend class Entry;
  struct Access;

  std::unique_ptr<Access> access_;
  Dwarf_Debug_s* debug_ = nullptr;
  const Dwarf* supplement_;
  Bytes line_section_;
};

}  // namespace mvee::image
