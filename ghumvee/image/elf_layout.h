// The segments and sections of an ELF file. The only user of libelf.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/image/byte_reader.h"

namespace mvee::image {

struct Segment {
  uint64_t address = 0;
  uint64_t file_offset = 0;
  uint64_t memory_size = 0;
  uint64_t alignment = 0;
  bool executable = false;
  Bytes bytes;  // as far as the file holds them
};

struct Section {
  std::string name;
  uint32_t type = 0;
  uint32_t link = 0;
  uint64_t address = 0;
  bool executable = false;
  bool compressed = false;
  Bytes bytes;  // empty if the file does not hold them all
};

// An address here is the one that the linker gave, before any load bias.
struct ElfLayout {
  std::vector<Segment> segments;  // the loadable ones
  std::vector<Section> sections;
  std::optional<uint64_t> eh_frame_hdr;
  bool is_position_independent = false;

  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] std::optional<uint64_t> address_of(uint64_t file_offset) const;
  [[nodiscard]] std::optional<uint64_t> file_offset_of(uint64_t address) const;
  // From `address` to the end of its segment.
  [[nodiscard]] Bytes bytes_from(uint64_t address) const;
};

// The result points into `file`. Gives nothing unless that is a 64-bit ELF file for this machine.
std::optional<ElfLayout> read_elf_layout(Bytes file);

struct Note {
  uint32_t type = 0;
  Bytes name;  // with its final zero
  Bytes descriptor;
};

// The next one in a section of notes.
std::optional<Note> read_note(ByteReader& section);

}  // namespace mvee::image
