// The functions and variables that an ELF file's symbol tables name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ghumvee/image/elf_layout.h"

namespace mvee::image {

enum class SymbolKind : uint8_t {
  Function,
  Resolver,  // of an indirect function: it runs once, to choose the implementation
  Data,
};

struct Symbol {
  std::string_view name;  // mangled, without a version
  uint64_t address = 0;
  uint64_t size = 0;
  SymbolKind kind = SymbolKind::Function;
  bool is_local = false;
};

class SymbolTable {
 public:
  // Names point into the file.
  explicit SymbolTable(const ElfLayout& layout);

  // Among aliases, the one that a programmer would most likely write.
  [[nodiscard]] std::optional<Symbol> containing(uint64_t address) const;
  [[nodiscard]] std::span<const Symbol> all() const { return symbols_; }

 private:
  void add_table(Bytes entries, Bytes names);

  std::vector<Symbol> symbols_;  // by address
};

}  // namespace mvee::image
