// A place in a program as a user names it: a symbol, `file:line` or `object+offset`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/image/debug_info.h"

namespace mvee::image {

struct Location {
  enum class Kind : uint8_t { Symbol, Line, Offset };
  Kind kind = Kind::Symbol;
  std::string name;     // of the symbol, the source file or the object
  uint64_t number = 0;  // the line, or the address as the linker knew it and backtraces show it

  bool operator==(const Location&) const = default;
};

// Whatever has neither of the other forms is a symbol.
Location parse_location(std::string_view text);

struct Target {
  uint64_t address = 0;  // as the linker knew it
  uint64_t size = 0;     // of a variable, from `address` on; zero if not known
  SymbolKind kind = SymbolKind::Function;

  bool operator==(const Target&) const = default;
};

// All that the location means in one object, by ascending address. A symbol may be mangled or not,
// and may leave out its parameters, template arguments and leading scopes. It stands for the
// function's own copies, not for those inlined elsewhere, which only a line finds.
std::vector<Target> resolve(const Location& location, const DebugInfo& info);

}  // namespace mvee::image
