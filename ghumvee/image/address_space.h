// What a backtrace needs to know about a process. Nothing here depends on how that was learnt.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ghumvee/image/object.h"

namespace mvee::image {

// Fills all of the buffer, or fails.
using ReadMemory = std::function<bool(uint64_t address, std::span<uint8_t> buffer)>;

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  bool executable = false;
  std::string path;  // or a name such as "[vdso]"; empty for anonymous memory
  // Called only for mappings that a question touches, but then repeatedly: it should hand out the
  // same object each time. It may be unset, or give null.
  std::function<std::shared_ptr<const Object>()> object;
};

// An address as the linker knew it, which is what addr2line and objdump take.
struct ObjectAddress {
  std::shared_ptr<const Object> object;
  std::string path;
  uint64_t address = 0;
};

struct AddressSpace {
  std::vector<Mapping> mappings;  // in ascending order
  ReadMemory read;
  // Optional: for an address in a trampoline, that of the code which it stands in for.
  std::function<std::optional<uint64_t>(uint64_t address)> original_address;

  [[nodiscard]] const Mapping* mapping_at(uint64_t address) const;
  // Also finds an object's zero-filled data, which lies in anonymous memory.
  [[nodiscard]] std::optional<ObjectAddress> locate(uint64_t address) const;
  [[nodiscard]] std::optional<uint64_t> read_word(uint64_t address, size_t size = 8) const;
};

}  // namespace mvee::image
