#include "ghumvee/image/dwarf.h"

#include <elf.h>
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>

#include <span>

namespace mvee::image {
namespace {

using Sections = std::vector<DebugSection>;

// With a handler, libdwarf reports an error by its result alone. Without one it aborts.
void ignore_error(Dwarf_Error /*error*/, Dwarf_Ptr /*context*/) {}

// As in an ELF file, section zero is empty.
const DebugSection& section_at(void* sections, Dwarf_Half index) {
  return static_cast<const Sections*>(sections)->at(index);
}

// libdwarf gets its sections from memory, and so never parses ELF or decompresses.
constexpr Dwarf_Obj_Access_Methods kAccessMethods = {
    .get_section_info =
        [](void* sections, Dwarf_Half index, Dwarf_Obj_Access_Section* info, int* /*error*/) {
          const DebugSection& section = section_at(sections, index);
          *info = {
              .type = SHT_PROGBITS, .size = section.bytes.size(), .name = section.name.c_str()};
          return DW_DLV_OK;
        },
    .get_byte_order = [](void* /*sections*/) { return DW_OBJECT_LSB; },
    .get_length_size = [](void* /*sections*/) -> Dwarf_Small { return 4; },
    .get_pointer_size = [](void* /*sections*/) -> Dwarf_Small { return 8; },
    .get_section_count = [](void* sections) -> Dwarf_Unsigned {
      return static_cast<const Sections*>(sections)->size();
    },
    .load_section =
        [](void* sections, Dwarf_Half index, Dwarf_Small** data, int* /*error*/) {
          *data = const_cast<Dwarf_Small*>(section_at(sections, index).bytes.data());
          return DW_DLV_OK;
        },
};

// Most of libdwarf has the form `int get(subject, T* result, Dwarf_Error*)`.
template <class Subject, class T>
std::optional<T> ask(int (*get)(Subject*, T*, Dwarf_Error*), Subject* subject) {
  T result{};
  if (subject == nullptr || get(subject, &result, nullptr) != DW_DLV_OK) return std::nullopt;
  return result;
}

using Attribute = std::unique_ptr<Dwarf_Attribute_s, decltype(&dwarf_dealloc_attribute)>;

Attribute attribute_of(Dwarf_Die die, uint16_t name) {
  Dwarf_Attribute attribute = nullptr;
  dwarf_attr(die, name, &attribute, nullptr);
  return {attribute, dwarf_dealloc_attribute};
}

std::vector<AddressRange> ranges_of_version_5(Dwarf_Attribute attribute, Dwarf_Half form,
                                              uint64_t value) {
  Dwarf_Rnglists_Head head = nullptr;
  Dwarf_Unsigned count = 0;
  Dwarf_Unsigned unused = 0;
  if (dwarf_rnglists_get_rle_head(attribute, form, value, &head, &count, &unused, nullptr) !=
      DW_DLV_OK) {
    return {};
  }
  std::vector<AddressRange> ranges;
  for (Dwarf_Unsigned i = 0; i < count; ++i) {
    unsigned length = 0;
    unsigned kind = 0;
    Dwarf_Bool unavailable = 0;
    Dwarf_Unsigned start = 0;
    Dwarf_Unsigned end = 0;
    if (dwarf_get_rnglists_entry_fields_a(head, i, &length, &kind, &unused, &unused, &unavailable,
                                          &start, &end, nullptr) == DW_DLV_OK &&
        unavailable == 0 && kind != DW_RLE_end_of_list && kind != DW_RLE_base_address &&
        kind != DW_RLE_base_addressx) {
      ranges.push_back({start, end});
    }
  }
  dwarf_dealloc_rnglists_head(head);
  return ranges;
}

}  // namespace

Entry::Entry(const Dwarf& dwarf, Dwarf_Die_s* die) : dwarf_(&dwarf), die_(die, dwarf_dealloc_die) {}

unsigned Entry::tag() const { return ask(dwarf_tag, die_.get()).value_or(0); }

uint64_t Entry::offset() const { return ask(dwarf_dieoffset, die_.get()).value_or(0); }

unsigned Entry::version() const {
  Dwarf_Half version = 0;
  Dwarf_Half offset_size = 0;
  dwarf_get_version_of_die(die_.get(), &version, &offset_size);
  return version;
}

std::optional<Entry> Entry::first_child() const {
  const auto child = ask(dwarf_child, die_.get());
  if (!child) return std::nullopt;
  return Entry(*dwarf_, *child);
}

std::optional<Entry> Entry::next_sibling() const {
  Dwarf_Die sibling = nullptr;
  if (dwarf_siblingof_b(dwarf_->debug_, die_.get(), 1, &sibling, nullptr) != DW_DLV_OK) {
    return std::nullopt;
  }
  return Entry(*dwarf_, sibling);
}

std::optional<Entry> Entry::unit() const {
  const auto offset = ask(dwarf_CU_dieoffset_given_die, die_.get());
  return offset ? dwarf_->entry_at(*offset) : std::nullopt;
}

std::optional<std::string_view> Entry::string(uint16_t attribute) const {
  return ask(dwarf_formstring, attribute_of(die_.get(), attribute).get());
}

std::optional<uint64_t> Entry::number(uint16_t attribute) const {
  const Attribute found = attribute_of(die_.get(), attribute);
  if (const auto value = ask(dwarf_formudata, found.get())) return value;
  return ask(dwarf_formsdata, found.get());  // DW_FORM_implicit_const counts as signed
}

std::optional<Entry> Entry::reference(uint16_t attribute) const {
  const Attribute found = attribute_of(die_.get(), attribute);
  const auto offset = ask(dwarf_global_formref, found.get());
  const bool is_elsewhere = ask(dwarf_whatform, found.get()) == DW_FORM_GNU_ref_alt;
  const Dwarf* holder = is_elsewhere ? dwarf_->supplement_ : dwarf_;
  return offset && holder != nullptr ? holder->entry_at(*offset) : std::nullopt;
}

std::vector<AddressRange> Entry::ranges() const {
  if (const Attribute list = attribute_of(die_.get(), DW_AT_ranges)) {
    const Dwarf_Half form = ask(dwarf_whatform, list.get()).value_or(0);
    const auto value = form == DW_FORM_rnglistx ? ask(dwarf_formudata, list.get())
                                                : ask(dwarf_global_formref, list.get());
    if (!value) return {};
    return version() >= 5 ? ranges_of_version_5(list.get(), form, *value)
                          : ranges_of_version_4(*value);
  }
  const auto low = ask(dwarf_lowpc, die_.get());
  Dwarf_Addr high = 0;
  Dwarf_Half form = 0;
  Dwarf_Form_Class kind = DW_FORM_CLASS_UNKNOWN;
  if (!low || dwarf_highpc_b(die_.get(), &high, &form, &kind, nullptr) != DW_DLV_OK) return {};
  return {{*low, kind == DW_FORM_CLASS_CONSTANT ? *low + high : high}};
}

std::vector<AddressRange> Entry::ranges_of_version_4(uint64_t offset) const {
  Dwarf_Ranges* list = nullptr;
  Dwarf_Signed count = 0;
  Dwarf_Off real_offset = 0;
  Dwarf_Unsigned size = 0;
  const auto root = unit();
  if (!root || dwarf_get_ranges_b(dwarf_->debug_, offset, die_.get(), &real_offset, &list, &count,
                                  &size, nullptr) != DW_DLV_OK) {
    return {};
  }
  std::vector<AddressRange> ranges;
  uint64_t base = ask(dwarf_lowpc, root->die_.get()).value_or(0);
  for (const Dwarf_Ranges& item : std::span(list, static_cast<size_t>(count))) {
    if (item.dwr_type == DW_RANGES_ADDRESS_SELECTION) base = item.dwr_addr2;
    if (item.dwr_type == DW_RANGES_ENTRY) {
      ranges.push_back({base + item.dwr_addr1, base + item.dwr_addr2});
    }
  }
  dwarf_ranges_dealloc(dwarf_->debug_, list, count);
  return ranges;
}

std::vector<std::string> Entry::files() const {
  char** names = nullptr;
  Dwarf_Signed count = 0;
  if (dwarf_srcfiles(die_.get(), &names, &count, nullptr) != DW_DLV_OK) return {};
  // Only from version 5 are files counted from zero.
  std::vector<std::string> files(line_program().version() >= 5 ? 0 : 1);
  for (char* name : std::span(names, static_cast<size_t>(count))) {
    files.emplace_back(name);
    dwarf_dealloc(dwarf_->debug_, name, DW_DLA_STRING);
  }
  dwarf_dealloc(dwarf_->debug_, names, DW_DLA_LIST);
  return files;
}

std::vector<LineRow> Entry::lines() const { return line_program().rows(); }

LineProgram Entry::line_program() const {
  const auto offset = ask(dwarf_global_formref, attribute_of(die_.get(), DW_AT_stmt_list).get());
  return {dwarf_->line_section_, offset.value_or(UINT64_MAX)};
}

struct Dwarf::Access {
  Dwarf_Obj_Access_Interface interface;
};

Sections Dwarf::load_sections(const std::shared_ptr<const Object>& object) {
  Sections sections(1);
  for (const char* name : {".debug_info", ".debug_abbrev", ".debug_aranges", ".debug_addr",
                           ".debug_line", ".debug_line_str", ".debug_ranges", ".debug_rnglists",
                           ".debug_str", ".debug_str_offsets"}) {
    DebugSection section = load_debug_section(object, name);
    if (!section.bytes.empty()) sections.push_back(std::move(section));
  }
  return sections;
}

Dwarf::Dwarf(const Sections& sections, const Dwarf* supplement)
    : access_(new Access{{const_cast<Sections*>(&sections), &kAccessMethods}}),
      supplement_(supplement) {
  for (const DebugSection& section : sections) {
    if (section.name == ".debug_line") line_section_ = section.bytes;
  }
  dwarf_set_de_alloc_flag(0);  // dwarf_finish is never called, so nothing needs tracking
  if (dwarf_object_init_b(&access_->interface, ignore_error, nullptr, DW_GROUPNUMBER_ANY, &debug_,
                          nullptr) != DW_DLV_OK) {
    debug_ = nullptr;
  } else if (supplement != nullptr && supplement->debug_ != nullptr) {
    dwarf_set_tied_dbg(debug_, supplement->debug_, nullptr);
  }
}

Dwarf::~Dwarf() = default;

EntryIndex Dwarf::unit_index() const {
  Dwarf_Arange* items = nullptr;
  Dwarf_Signed count = 0;
  if (debug_ == nullptr || dwarf_get_aranges(debug_, &items, &count, nullptr) != DW_DLV_OK) {
    return {};
  }
  EntryIndex index;
  for (Dwarf_Arange item : std::span(items, static_cast<size_t>(count))) {
    Dwarf_Unsigned segment = 0;
    Dwarf_Addr start = 0;
    Dwarf_Unsigned size = 0;
    Dwarf_Off offset = 0;
    if (dwarf_get_arange_info_b(item, &segment, &segment, &start, &size, &offset, nullptr) ==
        DW_DLV_OK) {
      index.push_back({{start, start + size}, offset});
    }
  }
  return index;
}

std::vector<Entry> Dwarf::units() const {
  std::vector<Entry> units;
  Dwarf_Unsigned next = 0;
  while (debug_ != nullptr &&
         dwarf_next_cu_header_d(debug_, 1, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
                                nullptr, nullptr, &next, nullptr, nullptr) == DW_DLV_OK) {
    Dwarf_Die root = nullptr;
    if (dwarf_siblingof_b(debug_, nullptr, 1, &root, nullptr) == DW_DLV_OK) {
      units.emplace_back(*this, root);
    }
  }
  return units;
}

std::optional<Entry> Dwarf::entry_at(uint64_t offset) const {
  Dwarf_Die die = nullptr;
  if (debug_ == nullptr || dwarf_offdie_b(debug_, offset, 1, &die, nullptr) != DW_DLV_OK) {
    return std::nullopt;
  }
  return Entry(*this, die);
}

}  // namespace mvee::image
