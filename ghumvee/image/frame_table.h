// Finds the call frame information for an address, in .eh_frame or .debug_frame.
//
// libdwarf would read every entry of the section first. Site rewriting asks while the program
// waits, so this goes through the linker's sorted table and reads just one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ghumvee/image/byte_reader.h"
#include "ghumvee/image/elf_layout.h"
#include "ghumvee/image/lazy.h"

namespace mvee::image {

// A frame description entry, joined with its common information entry.
struct FrameEntry {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint64_t return_address_column = 0;
  bool is_signal_frame = false;
  Bytes initial_instructions;
  Bytes instructions;
};

class FrameTable {
 public:
  // The object's .eh_frame.
  explicit FrameTable(const ElfLayout& layout);
  // The contents of a .debug_frame section.
  explicit FrameTable(Bytes debug_frame) : entries_(debug_frame), is_debug_frame_(true) {}

  [[nodiscard]] std::optional<FrameEntry> find(uint64_t address) const;

 private:
  struct Record;
  struct Common;
  struct Indexed {
    uint64_t start;
    uint64_t offset;
  };

  void read_header(const ElfLayout& layout, uint64_t address);
  [[nodiscard]] std::optional<uint64_t> search_header(uint64_t address) const;
  [[nodiscard]] std::optional<uint64_t> search_index(uint64_t address) const;
  [[nodiscard]] std::vector<Indexed> build_index() const;
  [[nodiscard]] std::optional<Record> record_at(uint64_t offset) const;
  [[nodiscard]] std::optional<Common> common_at(uint64_t offset) const;
  [[nodiscard]] std::optional<FrameEntry> entry_of(Record record, const Common& common) const;

  Bytes entries_;
  uint64_t entries_address_ = 0;
  bool is_debug_frame_ = false;
  Bytes sorted_pairs_;  // of .eh_frame_hdr, relative to its address
  uint64_t header_address_ = 0;
  Lazy<std::vector<Indexed>> index_;  // in their absence
};

}  // namespace mvee::image
