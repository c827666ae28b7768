#include "ghumvee/image/named_functions.h"

#include <elf.h>

#include <algorithm>

#include "ghumvee/image/encoding.h"

namespace mvee::image {
namespace {

uint32_t gnu_hash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
  return hash;
}

// The indexes of the dynamic symbols whose names have the same hash.
std::vector<uint64_t> indexes_by_hash(Bytes table, std::string_view name) {
  ByteReader reader(table);
  const uint64_t buckets = reader.read<uint32_t>();
  const uint64_t first_index = reader.read<uint32_t>();
  const uint64_t filter_words = reader.read<uint32_t>();
  if (buckets == 0) return {};
  const uint64_t buckets_offset = 16 + 8 * filter_words;
  const uint32_t hash = gnu_hash(name);
  reader.seek(buckets_offset + 4 * (hash % buckets));
  uint64_t index = reader.read<uint32_t>();
  if (index == 0 || index < first_index) return {};

  std::vector<uint64_t> indexes;
  reader.seek(buckets_offset + 4 * (buckets + index - first_index));
  for (bool is_last = false; !is_last && !reader.at_end(); ++index) {
    const auto entry = reader.read<uint32_t>();
    if ((entry | 1) == (hash | 1)) indexes.push_back(index);
    is_last = (entry & 1) != 0;
  }
  return indexes;
}

const Section* linked_section(const ElfLayout& layout, const Section* from) {
  if (from == nullptr || from->link >= layout.sections.size()) return nullptr;
  return &layout.sections[from->link];
}

}  // namespace

std::vector<Symbol> exported_functions(const Object& object, std::string_view name) {
  const ElfLayout& layout = object.layout();
  const Section* table = layout.section(".gnu.hash");
  const Section* symbols = linked_section(layout, table);
  const Section* names = linked_section(layout, symbols);
  std::vector<Symbol> found;
  if (names == nullptr) {
    if (layout.section(".hash") != nullptr) found = all_functions(object, name);
    std::erase_if(found, [](const Symbol& symbol) { return symbol.is_local; });
    return found;
  }
  for (const uint64_t index : indexes_by_hash(table->bytes, name)) {
    const auto entry = ByteReader(symbols->bytes, index * sizeof(Elf64_Sym)).read<Elf64_Sym>();
    const unsigned type = ELF64_ST_TYPE(entry.st_info);
    const std::string_view own_name = ByteReader(names->bytes, entry.st_name).string();
    if (own_name != name || entry.st_shndx == SHN_UNDEF) continue;
    if (type != STT_FUNC && type != STT_GNU_IFUNC) continue;
    found.push_back({.name = own_name,
                     .address = entry.st_value,
                     .size = entry.st_size,
                     .kind = type == STT_FUNC ? SymbolKind::Function : SymbolKind::Resolver});
  }
  return found;
}

std::vector<Symbol> all_functions(const Object& object, std::string_view name) {
  std::vector<Symbol> found;
  for (const Symbol& symbol : object.symbols().all()) {
    if (symbol.name == name && symbol.kind != SymbolKind::Data) found.push_back(symbol);
  }
  return found;
}

FunctionCode code_of(const Object& object, const Symbol& function) {
  const auto offset = object.layout().file_offset_of(function.address);
  if (!offset) return {};
  uint64_t size = function.size;
  if (size == 0) {
    const auto range = object.function_at(*offset);
    if (range && range->offset == *offset) size = range->size;
  }
  const Bytes rest = object.layout().bytes_from(function.address);
  if (size > rest.size()) return {};
  uint64_t end = size;
  if (size < kEntryJumpLength) {
    const size_t limit = std::min(rest.size(), kEntryJumpLength + kMaxInstructionLength);
    while (end < limit && !object.function_at(*offset + end)) ++end;
  }
  return {.code = rest.first(size), .after = rest.subspan(size, end - size)};
}

}  // namespace mvee::image
