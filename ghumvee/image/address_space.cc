#include "ghumvee/image/address_space.h"

#include <algorithm>

namespace mvee::image {
namespace {

std::shared_ptr<const Object> object_of(const Mapping& mapping) {
  return mapping.object ? mapping.object() : nullptr;
}

std::optional<ObjectAddress> locate_code(const Mapping& mapping, uint64_t address) {
  const auto object = object_of(mapping);
  if (!object) return std::nullopt;
  const auto linked = object->layout().address_of(address - mapping.start + mapping.file_offset);
  if (!linked) return std::nullopt;
  return ObjectAddress{object, mapping.path, *linked};
}

// `first` maps the start of the file.
std::optional<ObjectAddress> locate_data(const Mapping& first, uint64_t address) {
  const auto object = object_of(first);
  const auto origin = object ? object->layout().address_of(0) : std::nullopt;
  if (!origin) return std::nullopt;
  const uint64_t linked = address - first.start + *origin;
  for (const Segment& segment : object->layout().segments) {
    if (linked - segment.address < segment.memory_size) {
      return ObjectAddress{object, first.path, linked};
    }
  }
  return std::nullopt;
}

}  // namespace

const Mapping* AddressSpace::mapping_at(uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

std::optional<ObjectAddress> AddressSpace::locate(uint64_t address) const {
  const Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return std::nullopt;
  if (mapping->executable) return locate_code(*mapping, address);

  // A file offset says nothing about zero-filled data, so measure from the start of the object. In
  // a small one, several segments may begin in the file's first page.
  if (!mapping->object && mapping != mappings.data()) --mapping;
  const Mapping* first = nullptr;
  for (auto i = static_cast<size_t>(mapping - mappings.data()) + 1; i > 0; --i) {
    const Mapping& earlier = mappings[i - 1];
    const bool belongs = earlier.path == mapping->path;
    if (first != nullptr && (!belongs || earlier.file_offset != 0)) break;
    if (belongs && earlier.file_offset == 0) first = &earlier;
  }
  return first == nullptr ? std::nullopt : locate_data(*first, address);
}

std::optional<uint64_t> AddressSpace::read_word(uint64_t address, size_t size) const {
  uint64_t word = 0;
  if (size > sizeof(word) || !read(address, {reinterpret_cast<uint8_t*>(&word), size})) {
    return std::nullopt;
  }
  return word;
}

}  // namespace mvee::image
