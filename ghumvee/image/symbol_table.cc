#include "ghumvee/image/symbol_table.h"

#include <elf.h>

#include <algorithm>
#include <tuple>

namespace mvee::image {
namespace {

constexpr size_t kMaxNameLength = 4096;
// How many aliases and nested symbols may lie between an address and the start of its symbol.
constexpr size_t kMaxOverlap = 64;

std::optional<SymbolKind> kind_of(const Elf64_Sym& entry) {
  if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS) return std::nullopt;
  switch (ELF64_ST_TYPE(entry.st_info)) {
    case STT_FUNC:
      return SymbolKind::Function;
    case STT_GNU_IFUNC:
      return SymbolKind::Resolver;
    case STT_OBJECT:
      return SymbolKind::Data;
    default:
      return std::nullopt;
  }
}

// Lower is better.
auto rank(const Symbol& symbol) {
  return std::tuple(symbol.size, symbol.is_local, symbol.name.find_first_not_of('_'), symbol.name);
}

}  // namespace

SymbolTable::SymbolTable(const ElfLayout& layout) {
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const auto table = std::ranges::find(layout.sections, type, &Section::type);
    if (table == layout.sections.end() || table->link >= layout.sections.size()) continue;
    add_table(table->bytes, layout.sections[table->link].bytes);
  }
  std::ranges::sort(symbols_, {}, &Symbol::address);
}

void SymbolTable::add_table(Bytes entries, Bytes names) {
  for (ByteReader reader(entries); !reader.at_end();) {
    const auto entry = reader.read<Elf64_Sym>();
    const auto kind = kind_of(entry);
    if (!kind) continue;
    std::string_view name =
        as_text(ByteReader(names, entry.st_name).rest()).substr(0, kMaxNameLength);
    name = name.substr(0, name.find('\0'));
    symbols_.push_back({.name = name.substr(0, name.find('@')),
                        .address = entry.st_value,
                        .size = entry.st_size,
                        .kind = *kind,
                        .is_local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL});
  }
}

std::optional<Symbol> SymbolTable::containing(uint64_t address) const {
  auto next = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  std::optional<Symbol> best;
  for (size_t count = 0; count < kMaxOverlap && next != symbols_.begin(); ++count) {
    const Symbol& symbol = *--next;
    if (address - symbol.address < symbol.size && (!best || rank(symbol) < rank(*best))) {
      best = symbol;
    }
  }
  return best;
}

}  // namespace mvee::image
