#include "ghumvee/image/go_functions.h"

namespace mvee::image {
namespace {

constexpr uint32_t kMagicOfGo118 = 0xfffffff0;
constexpr uint32_t kMagicOfGo120 = 0xfffffff1;

// The Go runtime's pcHeader. Offsets count from its start.
struct Header {
  uint32_t magic;
  uint32_t sizes;
  uint64_t function_count;
  uint64_t file_count;
  uint64_t text_start;
  uint64_t names_offset;
  uint64_t units_offset;
  uint64_t files_offset;
  uint64_t values_offset;
  uint64_t functions_offset;
};

struct Row {
  uint32_t start;   // from the start of the text
  uint32_t record;  // from the first row
};

}  // namespace

std::optional<Symbol> go_function_containing(const ElfLayout& layout, uint64_t address) {
  const Section* section = layout.section(".gopclntab");
  if (section == nullptr) section = layout.section(".data.rel.ro.gopclntab");
  if (section == nullptr) return std::nullopt;
  const auto header = ByteReader(section->bytes).read<Header>();
  if (header.magic != kMagicOfGo118 && header.magic != kMagicOfGo120) return std::nullopt;

  // Where a relocation supplies the start, only Go's own linker is known to put it first in .text.
  uint64_t text_start = header.text_start;
  if (const Section* text = layout.section(".text");
      text_start == 0 && text != nullptr && layout.section(".eh_frame") == nullptr) {
    text_start = text->address;
  }
  // One more row marks the end of the last function.
  const Bytes rows = ByteReader(section->bytes, header.functions_offset).rest();
  if (text_start == 0 || header.function_count >= rows.size() / sizeof(Row)) return std::nullopt;
  const auto row = [rows](size_t i) { return ByteReader(rows, i * sizeof(Row)).read<Row>(); };

  const uint64_t wanted = address - text_start;
  size_t low = 0;
  size_t high = header.function_count;
  if (wanted < row(low).start || wanted >= row(high).start) return std::nullopt;
  while (high - low > 1) {
    const size_t middle = low + (high - low) / 2;
    (row(middle).start <= wanted ? low : high) = middle;
  }
  const auto name = ByteReader(rows, row(low).record + sizeof(uint32_t)).read<uint32_t>();
  return Symbol{.name = ByteReader(section->bytes, header.names_offset + name).string(),
                .address = text_start + row(low).start,
                .size = row(high).start - row(low).start};
}

}  // namespace mvee::image
