#include "ghumvee/image/elf_layout.h"

#include <gelf.h>
#include <libelf.h>

#include <algorithm>
#include <memory>

#include "syscalls/abi/isa.h"

namespace mvee::image {
namespace {

// Linked programs have a few dozen of each. The limits bound the work that a forged count causes.
constexpr size_t kMaxSegments = 256;
constexpr size_t kMaxSections = 4096;
constexpr size_t kMaxNameLength = 64;

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

bool is_native(const Elf64_Ehdr& header) {
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
         header.e_machine == syscalls::abi::kNative.elf_machine;
}

// Not left to libelf, which refuses a file for damage to sections that the kernel never looks at.
void read_segments(Bytes file, const Elf64_Ehdr& header, ElfLayout& layout) {
  ByteReader reader(file, header.e_phoff);
  for (size_t i = 0; i < std::min<size_t>(header.e_phnum, kMaxSegments); ++i) {
    const auto entry = reader.read<Elf64_Phdr>();
    if (entry.p_type == PT_GNU_EH_FRAME) layout.eh_frame_hdr = entry.p_vaddr;
    if (entry.p_type != PT_LOAD) continue;
    const Bytes rest = ByteReader(file, entry.p_offset).rest();
    layout.segments.push_back({.address = entry.p_vaddr,
                               .file_offset = entry.p_offset,
                               .memory_size = entry.p_memsz,
                               .alignment = entry.p_align,
                               .executable = (entry.p_flags & PF_X) != 0,
                               .bytes = rest.first(std::min(rest.size(), entry.p_filesz))});
  }
}

void read_sections(Bytes file, ElfLayout& layout) {
  static const bool kUsable = elf_version(EV_CURRENT) != EV_NONE;
  if (!kUsable) return;
  // libelf writes to the image only when asked to update or decompress it.
  auto* image = const_cast<char*>(as_text(file).data());
  const ElfHandle elf(elf_memory(image, file.size()), elf_end);
  size_t count = 0;
  size_t names_index = 0;
  GElf_Shdr entry;
  if (!elf || elf_getshdrnum(elf.get(), &count) != 0 ||
      elf_getshdrstrndx(elf.get(), &names_index) != 0 ||
      gelf_getshdr(elf_getscn(elf.get(), names_index), &entry) == nullptr) {
    return;
  }
  const Bytes names = slice(file, entry.sh_offset, entry.sh_size);

  layout.sections.reserve(count);
  for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(elf.get(), i), &entry) != nullptr; ++i) {
    const std::string_view name =
        as_text(ByteReader(names, entry.sh_name).rest()).substr(0, kMaxNameLength);
    const uint64_t size = entry.sh_type == SHT_NOBITS ? 0 : entry.sh_size;
    layout.sections.push_back({.name = std::string(name.substr(0, name.find('\0'))),
                               .type = entry.sh_type,
                               .link = entry.sh_link,
                               .address = entry.sh_addr,
                               .executable = (entry.sh_flags & SHF_EXECINSTR) != 0,
                               .compressed = (entry.sh_flags & SHF_COMPRESSED) != 0,
                               .bytes = slice(file, entry.sh_offset, size)});
  }
}

}  // namespace

std::optional<ElfLayout> read_elf_layout(Bytes file) {
  const auto header = ByteReader(file).read<Elf64_Ehdr>();
  if (!is_native(header)) return std::nullopt;
  ElfLayout layout;
  layout.is_position_independent = header.e_type == ET_DYN;
  read_segments(file, header, layout);
  if (header.e_shnum != 0 && header.e_shnum <= kMaxSections) read_sections(file, layout);
  return layout;
}

std::optional<Note> read_note(ByteReader& section) {
  section.align(4);
  const auto header = section.read<Elf64_Nhdr>();
  const Bytes name = section.take(header.n_namesz);
  section.align(4);
  const Bytes descriptor = section.take(header.n_descsz);
  if (!section.ok()) return std::nullopt;
  return Note{header.n_type, name, descriptor};
}

const Section* ElfLayout::section(std::string_view name) const {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found == sections.end() || found->bytes.empty() ? nullptr : &*found;
}

std::optional<uint64_t> ElfLayout::address_of(uint64_t file_offset) const {
  for (const Segment& segment : segments) {
    const uint64_t within = file_offset - segment.file_offset;
    if (within < segment.bytes.size()) return segment.address + within;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfLayout::file_offset_of(uint64_t address) const {
  for (const Segment& segment : segments) {
    const uint64_t within = address - segment.address;
    if (within < segment.bytes.size()) return segment.file_offset + within;
  }
  return std::nullopt;
}

Bytes ElfLayout::bytes_from(uint64_t address) const {
  for (const Segment& segment : segments) {
    const uint64_t within = address - segment.address;
    if (within < segment.bytes.size()) return segment.bytes.subspan(within);
  }
  return {};
}

}  // namespace mvee::image
