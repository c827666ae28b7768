#include "ghumvee/image/source_map.h"

#include <libdwarf/dwarf.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace mvee::image {
namespace {

// From an inlined copy to the abstract function, and on to its declaration, takes two or three.
constexpr int kMaxOriginLinks = 8;

bool covers(const Entry& entry, uint64_t address) {
  return std::ranges::any_of(entry.ranges(),
                             [address](AddressRange range) { return range.contains(address); });
}

void add_to_index(const Entry& entry, EntryIndex& index) {
  for (const AddressRange range : entry.ranges()) index.push_back({range, entry.offset()});
}

std::optional<uint64_t> search_index(const EntryIndex& index, uint64_t address) {
  for (const auto& [range, offset] : index) {
    if (range.contains(address)) return offset;
  }
  return std::nullopt;
}

void index_functions(const Entry& parent, bool everywhere, EntryIndex& index) {
  for (auto child = parent.first_child(); child; child = child->next_sibling()) {
    const unsigned tag = child->tag();
    if (tag == DW_TAG_subprogram) add_to_index(*child, index);
    if (everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module) {
      index_functions(*child, everywhere, index);
    }
  }
}

std::optional<Entry> find_inlined(const Entry& parent, uint64_t address) {
  for (auto child = parent.first_child(); child; child = child->next_sibling()) {
    const unsigned tag = child->tag();
    if (tag == DW_TAG_inlined_subroutine && covers(*child, address)) return child;
    if (tag == DW_TAG_lexical_block) {
      if (auto found = find_inlined(*child, address)) return found;
    }
  }
  return std::nullopt;
}

// Such as "outer::Class::". Entries do not know their parents, so this descends from the unit.
std::string qualifier_of(const Entry& entry) {
  std::string qualifier;
  const uint64_t offset = entry.offset();
  for (auto parent = entry.unit(); parent && parent->offset() < offset;) {
    const unsigned tag = parent->tag();
    const auto name = parent->string(DW_AT_name);
    if (tag == DW_TAG_namespace) {
      qualifier.append(name.value_or("(anonymous namespace)")).append("::");
    } else if (name && (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
                        tag == DW_TAG_union_type)) {
      qualifier.append(*name).append("::");
    }
    auto child = parent->first_child();
    parent.reset();
    for (; child && child->offset() <= offset; child = child->next_sibling()) parent = child;
  }
  return qualifier;
}

std::string name_of(Entry entry) {
  std::optional<Entry> named;
  for (int links = 0; links < kMaxOriginLinks; ++links) {
    auto linkage_name = entry.string(DW_AT_linkage_name);
    if (!linkage_name) linkage_name = entry.string(DW_AT_MIPS_linkage_name);
    if (linkage_name) return std::string(*linkage_name);
    if (entry.string(DW_AT_name)) named = entry;

    auto origin = entry.reference(DW_AT_abstract_origin);
    if (!origin) origin = entry.reference(DW_AT_specification);
    if (!origin) break;
    entry = *origin;
  }
  if (!named) return {};
  return qualifier_of(*named).append(named->string(DW_AT_name).value_or(""));
}

// Leaves out the sequences of dropped code, and rows that belong to no line.
std::vector<LineRow> useful_rows(const std::vector<LineRow>& all) {
  std::vector<LineRow> rows;
  bool starts_sequence = true;
  bool dropped = false;
  for (const LineRow& row : all) {
    if (starts_sequence) dropped = row.address == 0;
    starts_sequence = row.ends_sequence;
    if (!dropped && (row.line != 0 || row.ends_sequence)) rows.push_back(row);
  }
  return rows;
}

// Of several rows for one address, the last statement counts, as in gdb.
const LineRow* row_at(const std::vector<LineRow>& rows, uint64_t address) {
  for (size_t i = 0; i + 1 < rows.size(); ++i) {
    if (rows[i].ends_sequence || address < rows[i].address || address >= rows[i + 1].address) {
      continue;
    }
    for (size_t j = i + 1; j > 0; --j) {
      const LineRow& row = rows[j - 1];
      if (row.ends_sequence || row.address != rows[i].address) break;
      if (row.is_statement) return &row;
    }
    return &rows[i];
  }
  return nullptr;
}

std::string normal_path(std::string_view path) {
  return std::filesystem::path(path).lexically_normal();
}

bool path_ends_with(std::string_view path, const std::string& end) {
  if (!path.ends_with(std::string_view(end).substr(end.rfind('/') + 1))) return false;
  const std::string normal = normal_path(path);
  return normal == end || normal.ends_with("/" + end);
}

}  // namespace

std::vector<SourcePosition> SourceMap::positions_at(uint64_t address) {
  const auto root = unit_at(address);
  if (!root) return {};
  const Unit& unit = tables_of(*root);
  const auto position = [&unit](uint64_t file, uint64_t line) {
    if (file >= unit.files.size() || line == 0) return SourcePosition{};
    return SourcePosition{.file = normal_path(unit.files[file]), .line = line};
  };

  const LineRow* row = row_at(unit.lines, address);
  std::vector positions = {row == nullptr ? SourcePosition{} : position(row->file, row->line)};
  for (auto scopes = scopes_at(*root, address); !scopes.empty(); scopes.pop_back()) {
    const Entry& scope = scopes.back();
    positions.back().function = name_of(scope);
    if (scopes.size() > 1) {
      positions.push_back(position(scope.number(DW_AT_call_file).value_or(UINT64_MAX),
                                   scope.number(DW_AT_call_line).value_or(0)));
    }
  }
  return positions;
}

std::vector<uint64_t> SourceMap::addresses_of(std::string_view file, uint64_t line) {
  const std::string wanted = normal_path(file);
  uint64_t best_line = UINT64_MAX;
  std::vector<std::pair<Entry, uint64_t>> statements;
  for (const Entry& root : dwarf_.units()) {
    std::vector<bool> is_wanted;
    for (const std::string& path : root.files()) is_wanted.push_back(path_ends_with(path, wanted));
    if (std::ranges::count(is_wanted, true) == 0) continue;
    for (const LineRow& row : useful_rows(root.lines())) {
      if (!row.is_statement || row.ends_sequence || row.file >= is_wanted.size() ||
          !is_wanted[row.file] || row.line < line || row.line > best_line) {
        continue;
      }
      if (row.line < best_line) statements.clear();
      best_line = row.line;
      statements.emplace_back(root, row.address);
    }
  }

  // A line has many rows, but should be hit once each time that a function passes it.
  std::map<uint64_t, uint64_t> first_in_scope;
  for (const auto& [root, address] : statements) {
    const auto scopes = scopes_at(root, address);
    const uint64_t scope = (scopes.empty() ? root : scopes.back()).offset();
    uint64_t& first = first_in_scope.try_emplace(scope, address).first->second;
    first = std::min(first, address);
  }
  std::vector<uint64_t> addresses;
  addresses.reserve(first_in_scope.size());
  for (const auto& [scope, address] : first_in_scope) addresses.push_back(address);
  return addresses;
}

std::optional<Entry> SourceMap::unit_at(uint64_t address) {
  if (!listed_units_) listed_units_ = dwarf_.unit_index();
  auto offset = search_index(*listed_units_, address);
  if (!offset) {
    if (!all_units_) {
      all_units_.emplace();
      for (const Entry& root : dwarf_.units()) add_to_index(root, *all_units_);
    }
    offset = search_index(*all_units_, address);
  }
  return offset ? dwarf_.entry_at(*offset) : std::nullopt;
}

std::vector<Entry> SourceMap::scopes_at(const Entry& root, uint64_t address) {
  std::optional<uint64_t> offset;
  // Only lambdas and the like are defined inside types and functions, which make up most of a unit.
  for (const bool everywhere : {false, true}) {
    const auto [place, is_new] = functions_.try_emplace({root.offset(), everywhere});
    if (is_new) index_functions(root, everywhere, place->second);
    offset = search_index(place->second, address);
    if (offset) break;
  }
  std::vector<Entry> scopes;
  auto scope = offset ? dwarf_.entry_at(*offset) : std::nullopt;
  for (; scope; scope = find_inlined(*scope, address)) scopes.push_back(*scope);
  return scopes;
}

const SourceMap::Unit& SourceMap::tables_of(const Entry& root) {
  const auto [place, is_new] = units_.try_emplace(root.offset());
  if (is_new) place->second = {.files = root.files(), .lines = useful_rows(root.lines())};
  return place->second;
}

}  // namespace mvee::image
