#include "ghumvee/image/frame_table.h"

#include <libdwarf/dwarf.h>

#include <algorithm>

namespace mvee::image {
namespace {

constexpr size_t kPairSize = 8;
constexpr size_t kMaxAugmentationLength = 8;

uint64_t read_number(ByteReader& reader, uint8_t encoding) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return reader.read<uint64_t>();
    case DW_EH_PE_uleb128:
      return reader.uleb();
    case DW_EH_PE_udata2:
      return reader.read<uint16_t>();
    case DW_EH_PE_udata4:
      return reader.read<uint32_t>();
    case DW_EH_PE_sleb128:
      return static_cast<uint64_t>(reader.sleb());
    case DW_EH_PE_sdata2:
      return static_cast<uint64_t>(reader.read_signed(2));
    case DW_EH_PE_sdata4:
      return static_cast<uint64_t>(reader.read_signed(4));
    default:
      reader.fail();
      return 0;
  }
}

// `origin` is the address of the reader's first byte.
uint64_t read_pointer(ByteReader& reader, uint8_t encoding, uint64_t origin) {
  const uint64_t here = origin + reader.position();
  const uint64_t value = read_number(reader, encoding);
  if ((encoding & 0xf0) == DW_EH_PE_pcrel) return here + value;
  if ((encoding & 0xf0) != DW_EH_PE_absptr) reader.fail();
  return value;
}

}  // namespace

struct FrameTable::Record {
  ByteReader body;  // its positions count from the start of the section
  uint64_t end;
  std::optional<uint64_t> common_offset;  // none if this is a common entry itself
};

struct FrameTable::Common {
  FrameEntry defaults;
  uint8_t pointer_encoding = DW_EH_PE_absptr;
  bool has_augmentation_data = false;
};

FrameTable::FrameTable(const ElfLayout& layout) {
  if (const Section* section = layout.section(".eh_frame")) {
    entries_ = section->bytes;
    entries_address_ = section->address;
  }
  if (layout.eh_frame_hdr) read_header(layout, *layout.eh_frame_hdr);
}

void FrameTable::read_header(const ElfLayout& layout, uint64_t address) {
  ByteReader reader(layout.bytes_from(address));
  const auto version = reader.read<uint8_t>();
  const auto pointer_encoding = reader.read<uint8_t>();
  const auto count_encoding = reader.read<uint8_t>();
  const auto table_encoding = reader.read<uint8_t>();
  const uint64_t entries_address = read_pointer(reader, pointer_encoding, address);
  if (!reader.ok() || version != 1) return;
  entries_address_ = entries_address;
  entries_ = layout.bytes_from(entries_address);

  if (table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) return;
  header_address_ = address;
  sorted_pairs_ = reader.take(read_number(reader, count_encoding) * kPairSize);
}

std::optional<FrameEntry> FrameTable::find(uint64_t address) const {
  const auto offset = sorted_pairs_.empty() ? search_index(address) : search_header(address);
  const auto record = offset ? record_at(*offset) : std::nullopt;
  if (!record || !record->common_offset) return std::nullopt;
  const auto common = common_at(*record->common_offset);
  const auto entry = common ? entry_of(*record, *common) : std::nullopt;
  if (!entry || address < entry->start || address - entry->start >= entry->size) {
    return std::nullopt;
  }
  return entry;
}

std::optional<uint64_t> FrameTable::search_header(uint64_t address) const {
  const auto field = [this](size_t pair, size_t offset) {
    const int64_t value = ByteReader(sorted_pairs_, pair * kPairSize + offset).read_signed(4);
    return header_address_ + static_cast<uint64_t>(value);
  };
  size_t low = 0;
  size_t high = sorted_pairs_.size() / kPairSize;
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if (field(middle, 0) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  return field(low - 1, 4) - entries_address_;
}

std::optional<uint64_t> FrameTable::search_index(uint64_t address) const {
  const auto& index = index_.get([this] { return build_index(); });
  const auto after = std::ranges::upper_bound(index, address, {}, &Indexed::start);
  if (after == index.begin()) return std::nullopt;
  return std::prev(after)->offset;
}

std::vector<FrameTable::Indexed> FrameTable::build_index() const {
  std::vector<Indexed> index;
  std::optional<uint64_t> common_offset;
  std::optional<Common> common;
  uint64_t offset = 0;
  while (const auto record = record_at(offset)) {
    if (record->common_offset) {
      if (record->common_offset != common_offset) common = common_at(*record->common_offset);
      common_offset = record->common_offset;
      // The linker leaves address zero in the entries of functions that it dropped.
      const auto entry = common ? entry_of(*record, *common) : std::nullopt;
      if (entry && entry->start != 0 && entry->size != 0) index.push_back({entry->start, offset});
    }
    offset = record->end;
  }
  std::ranges::sort(index, {}, &Indexed::start);
  return index;
}

std::optional<FrameTable::Record> FrameTable::record_at(uint64_t offset) const {
  ByteReader reader(entries_, offset);
  uint64_t length = reader.read<uint32_t>();
  const bool is_long = length == UINT32_MAX;
  if (is_long) length = reader.read<uint64_t>();
  const uint64_t start = reader.position();
  if (reader.take(length).empty()) return std::nullopt;

  Record record{ByteReader(entries_.first(reader.position()), start), reader.position(), {}};
  if (!is_debug_frame_) {
    if (const auto back = record.body.read<uint32_t>()) record.common_offset = start - back;
  } else if (const int64_t id = record.body.read_signed(is_long ? 8 : 4); id != -1) {
    record.common_offset = id;
  }
  return record;
}

std::optional<FrameTable::Common> FrameTable::common_at(uint64_t offset) const {
  auto record = record_at(offset);
  if (!record || record->common_offset) return std::nullopt;
  ByteReader& reader = record->body;
  const auto version = reader.read<uint8_t>();
  std::string augmentation;
  while (const char letter = reader.read<char>()) {
    if (augmentation.size() == kMaxAugmentationLength) return std::nullopt;
    augmentation += letter;
  }
  if (version >= 4) reader.take(2);  // the sizes of an address and a segment selector

  Common common;
  common.defaults.code_alignment = reader.uleb();
  common.defaults.data_alignment = reader.sleb();
  common.defaults.return_address_column = version == 1 ? reader.read<uint8_t>() : reader.uleb();
  common.has_augmentation_data = augmentation.starts_with('z');
  ByteReader data(common.has_augmentation_data ? reader.take(reader.uleb()) : Bytes{});
  for (const char letter : augmentation) {
    if (letter == 'R') {
      common.pointer_encoding = data.read<uint8_t>();
    } else if (letter == 'P') {
      read_number(data, data.read<uint8_t>());
    } else if (letter == 'L') {
      data.take(1);
    } else if (letter == 'S') {
      common.defaults.is_signal_frame = true;
    } else if (letter != 'z') {
      return std::nullopt;
    }
  }
  common.defaults.initial_instructions = reader.rest();
  if (!reader.ok() || !data.ok()) return std::nullopt;
  return common;
}

std::optional<FrameEntry> FrameTable::entry_of(Record record, const Common& common) const {
  ByteReader& reader = record.body;
  FrameEntry entry = common.defaults;
  entry.start = read_pointer(reader, common.pointer_encoding, entries_address_);
  entry.size = read_number(reader, common.pointer_encoding);
  if (common.has_augmentation_data) reader.take(reader.uleb());
  entry.instructions = reader.rest();
  if (!reader.ok()) return std::nullopt;
  return entry;
}

}  // namespace mvee::image
