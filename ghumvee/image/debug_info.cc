#include "ghumvee/image/debug_info.h"

#include <algorithm>

#include "ghumvee/image/demangle.h"
#include "ghumvee/image/go_functions.h"

namespace mvee::image {
namespace {

// Damage that makes libdwarf loop would otherwise cost the time limit at every question.
constexpr int kMaxFailures = 2;

void write_positions(const std::vector<SourcePosition>& positions, Answer& answer) {
  answer.add_number(positions.size());
  for (const SourcePosition& position : positions) {
    answer.add_string(position.function);
    answer.add_string(position.file);
    answer.add_number(position.line);
  }
}

std::vector<SourcePosition> read_positions(ByteReader& reader) {
  std::vector<SourcePosition> positions;
  for (auto count = reader.read<uint64_t>(); count > 0 && reader.ok(); --count) {
    positions.push_back({.function = std::string(reader.string()),
                         .file = std::string(reader.string()),
                         .line = reader.read<uint64_t>()});
  }
  return positions;
}

void demangle_functions(DebugInfo::Positions& all) {
  std::vector<std::string> names;
  for (const auto& [address, positions] : all) {
    for (const SourcePosition& position : positions) names.push_back(position.function);
  }
  names = demangle(std::move(names));
  auto name = names.begin();
  for (auto& [address, positions] : all) {
    for (SourcePosition& position : positions) position.function = std::move(*name++);
  }
}

}  // namespace

DebugInfo::DebugInfo(std::shared_ptr<const Object> object, std::string path, std::string debug_root)
    : main_{std::move(object), std::move(path)}, debug_root_(std::move(debug_root)) {}

const DebugFile& DebugInfo::debug_file() const {
  return debug_file_.get([this] {
    if (object().layout().section(".debug_info") != nullptr) return main_;
    return find_separate_debug_file(main_, debug_root_).value_or(main_);
  });
}

const SymbolTable& DebugInfo::symbols() const {
  const Object& separate = *debug_file().object;
  return (separate.layout().section(".symtab") != nullptr ? separate : object()).symbols();
}

std::optional<FrameEntry> DebugInfo::frame_entry(uint64_t address) const {
  if (auto entry = object().frames().find(address)) return entry;
  const auto& frames = debug_frames_.get([this] {
    DebugSection section = load_debug_section(main_.object, ".debug_frame");
    if (section.bytes.empty()) section = load_debug_section(debug_file().object, ".debug_frame");
    return std::make_unique<DebugFrames>(std::move(section));
  });
  return frames->table.find(address);
}

DebugInfo::Positions DebugInfo::positions_at(std::span<const uint64_t> addresses) const {
  const std::scoped_lock lock(mutex_);
  std::vector<uint64_t> unknown;
  for (const uint64_t address : addresses) {
    if (!known_.contains(address) && std::ranges::count(unknown, address) == 0) {
      unknown.push_back(address);
    }
  }
  if (!unknown.empty()) known_.merge(look_up(unknown));

  Positions wanted;
  for (const uint64_t address : addresses) wanted[address] = known_.at(address);
  return wanted;
}

DebugInfo::Positions DebugInfo::look_up(std::span<const uint64_t> addresses) const {
  const auto answer = ask([addresses](SourceMap& map, Answer& out) {
    for (const uint64_t address : addresses) write_positions(map.positions_at(address), out);
  });
  ByteReader reader(answer);
  Positions found;
  for (const uint64_t address : addresses) {
    std::vector<SourcePosition>& positions = found[address] = read_positions(reader);
    if (positions.empty()) positions.emplace_back();
    if (positions.back().function.empty()) positions.back().function = symbol_name_at(address);
  }
  demangle_functions(found);
  return found;
}

std::string DebugInfo::symbol_name_at(uint64_t address) const {
  auto symbol = symbols().containing(address);
  if (!symbol) symbol = go_function_containing(object().layout(), address);
  return symbol ? std::string(symbol->name) : "";
}

std::vector<uint64_t> DebugInfo::addresses_of(const std::string& file, uint64_t line) const {
  const auto answer = ask([&](SourceMap& map, Answer& out) {
    for (const uint64_t address : map.addresses_of(file, line)) out.add_number(address);
  });
  std::vector<uint64_t> addresses;
  for (ByteReader reader(answer); !reader.at_end();) addresses.push_back(reader.read<uint64_t>());
  return addresses;
}

std::vector<uint8_t> DebugInfo::ask(
    const std::function<void(SourceMap&, Answer&)>& question) const {
  const DebugFile& file = debug_file();
  if (file.object->layout().section(".debug_info") == nullptr || failures_ >= kMaxFailures) {
    return {};
  }
  const DwarfSections& sections = dwarf_.get([&] {
    DwarfSections loaded{.own = Dwarf::load_sections(file.object)};
    if (const auto supplement = find_supplementary_file(file, debug_root_)) {
      loaded.supplementary = Dwarf::load_sections(supplement->object);
    }
    return loaded;
  });

  auto answer = run_isolated([&](Answer& out) {
    const Dwarf supplement(sections.supplementary);
    const Dwarf dwarf(sections.own, &supplement);
    SourceMap map(dwarf);
    question(map, out);
  });
  if (answer) return std::move(*answer);
  ++failures_;
  return {};
}

}  // namespace mvee::image
