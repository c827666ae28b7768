#include "ghumvee/image/location.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "ghumvee/base/parse_number.h"
#include "ghumvee/image/demangle.h"

namespace mvee::image {
namespace {

std::optional<uint64_t> decimal_or_hex(std::string_view text) {
  return text.starts_with("0x") ? parse_number<uint64_t>(text.substr(2), 16)
                                : parse_number<uint64_t>(text);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The compiler splits these off a function. They are entered from it, so a call would count twice.
bool is_fragment(std::string_view symbol) {
  return symbol.ends_with(".cold") || contains(symbol, ".cold.") || contains(symbol, ".part.");
}

// Leaves out what lies between < and >, and the tag in `name[abi:cxx11]`.
std::string without_arguments(std::string_view name) {
  std::string bare;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<' || letter == '[') ++depth;
    if (depth == 0) bare += letter;
    if ((letter == '>' || letter == ']') && depth > 0) --depth;
  }
  if (bare.ends_with("::")) bare.resize(bare.size() - 2);  // of Rust's `name::<T>`
  return depth == 0 ? bare : std::string(name);
}

bool names_match(std::string_view demangled, const std::string& wanted) {
  const auto matches = [&wanted](std::string_view name) {
    return name == wanted || name.ends_with("::" + wanted) || name.ends_with(" " + wanted);
  };
  return matches(demangled) || matches(without_arguments(demangled));
}

// A word that every mangled form of `name` holds, so that few symbols need demangling.
std::string telling_word(std::string_view name) {
  const std::string bare = without_arguments(name.substr(0, name.find("operator")));
  const std::string_view path = std::string_view(bare).substr(0, bare.rfind('('));
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const auto end = std::find_if(path.rbegin(), path.rend(), is_letter);
  const std::string word(std::find_if_not(end, path.rend(), is_letter).base(), end.base());
  return word == "std" ? "" : word;
}

Target target_of(const Symbol& symbol) {
  return {symbol.address, symbol.kind == SymbolKind::Data ? symbol.size : 0, symbol.kind};
}

std::vector<Target> resolve_symbol(const std::string& wanted, const DebugInfo& info) {
  std::vector<Target> targets;
  std::vector<Target> candidates;
  std::vector<std::string> names;
  const std::string word = telling_word(wanted);
  const auto consider = [&](const Symbol& symbol) {
    // A suffix marks a specialised copy, or a static variable within a function.
    const bool is_copy = symbol.name.substr(0, symbol.name.find('.')) == wanted;
    if (symbol.name == wanted || (is_copy && !is_fragment(symbol.name))) {
      targets.push_back(target_of(symbol));
    } else if (is_mangled(symbol.name) && contains(symbol.name, word) &&
               !is_fragment(symbol.name)) {
      candidates.push_back(target_of(symbol));
      names.emplace_back(symbol.name);
    }
  };
  std::ranges::for_each(info.symbols().all(), consider);

  const bool has_parameters =
      wanted.ends_with(") const") || (wanted.ends_with(')') && !wanted.ends_with("operator()"));
  names = demangle(std::move(names), has_parameters ? Parameters::Keep : Parameters::Omit);
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string_view name = std::string_view(names[i]).substr(0, names[i].find(" [clone "));
    // Such as "vtable for Class" and "guard variable for name".
    if (!contains(name, " for ") && !contains(name, " thunk to ") && names_match(name, wanted)) {
      targets.push_back(candidates[i]);
    }
  }
  return targets;
}

// A library is mapped under its full version, as libz.so.1.2.13 for libz.so.1.
bool is_named(const std::string& path, const std::string& name) {
  const std::string file = std::filesystem::path(path).filename();
  return path == name || file == name || (contains(file, ".so") && file.starts_with(name + "."));
}

std::vector<Target> resolve_offset(uint64_t address, const DebugInfo& info) {
  for (const Segment& segment : info.object().layout().segments) {
    if (address - segment.address >= segment.memory_size) continue;
    const auto symbol = info.symbols().containing(address);
    if (symbol && symbol->kind == SymbolKind::Data) {
      return {{address, symbol->address + symbol->size - address, SymbolKind::Data}};
    }
    return {{address, 0, segment.executable ? SymbolKind::Function : SymbolKind::Data}};
  }
  return {};
}

}  // namespace

Location parse_location(std::string_view text) {
  const size_t separator = text.find_last_of(":+");
  if (separator != std::string_view::npos && separator != 0) {
    if (const auto number = decimal_or_hex(text.substr(separator + 1))) {
      return {.kind = text[separator] == ':' ? Location::Kind::Line : Location::Kind::Offset,
              .name = std::string(text.substr(0, separator)),
              .number = *number};
    }
  }
  return {.name = std::string(text)};
}

std::vector<Target> resolve(const Location& location, const DebugInfo& info) {
  std::vector<Target> targets;
  if (location.name.empty()) return targets;
  switch (location.kind) {
    case Location::Kind::Symbol:
      targets = resolve_symbol(location.name, info);
      break;
    case Location::Kind::Line:
      for (const uint64_t address : info.addresses_of(location.name, location.number)) {
        targets.push_back({.address = address});
      }
      break;
    case Location::Kind::Offset:
      if (is_named(info.path(), location.name)) targets = resolve_offset(location.number, info);
      break;
  }
  std::ranges::sort(targets, {}, &Target::address);
  const auto same = [](const Target& a, const Target& b) { return a.address == b.address; };
  targets.erase(std::unique(targets.begin(), targets.end(), same), targets.end());
  return targets;
}

}  // namespace mvee::image
