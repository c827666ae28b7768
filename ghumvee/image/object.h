// An executable or library, as it is on disk. Indexes are built when first needed, and any thread
// may use an object at any time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ghumvee/image/elf_layout.h"
#include "ghumvee/image/frame_table.h"
#include "ghumvee/image/lazy.h"
#include "ghumvee/image/symbol_table.h"

namespace mvee::image {

struct FileRange {
  uint64_t offset = 0;
  uint64_t size = 0;
};

class Object {
 public:
  // Maps the file and does not keep `fd`. Null unless it is a 64-bit ELF file for this machine.
  static std::shared_ptr<const Object> open(int fd);
  // For an image that has no file, such as a vDSO.
  static std::shared_ptr<const Object> from_bytes(std::vector<uint8_t> bytes);

  [[nodiscard]] std::span<const uint8_t> bytes() const { return bytes_; }
  [[nodiscard]] const ElfLayout& layout() const { return layout_; }
  [[nodiscard]] const FrameTable& frames() const;
  [[nodiscard]] const SymbolTable& symbols() const;

  // The function that holds this byte. The range lies within `bytes()`.
  [[nodiscard]] std::optional<FileRange> function_at(uint64_t file_offset) const;
  [[nodiscard]] std::optional<uint64_t> function_start(uint64_t file_offset) const;

 private:
  static std::shared_ptr<const Object> create(std::shared_ptr<const void> storage, Bytes bytes);
  Object(std::shared_ptr<const void> storage, Bytes bytes, ElfLayout layout);

  std::shared_ptr<const void> storage_;
  Bytes bytes_;
  ElfLayout layout_;
  Lazy<std::unique_ptr<FrameTable>> frames_;
  Lazy<SymbolTable> symbols_;
};

// Reading a mapped file that someone has since truncated raises SIGBUS. This installs a handler for
// the whole process that makes the lost pages read as zeros.
void survive_truncated_files();

}  // namespace mvee::image
