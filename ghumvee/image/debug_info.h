// What an object and its separate debug file say about it. Addresses are the linker's. Any thread
// may ask, nothing is read before it is needed, and damage only makes the answers poorer.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ghumvee/image/debug_files.h"
#include "ghumvee/image/isolated.h"
#include "ghumvee/image/lazy.h"
#include "ghumvee/image/source_map.h"

namespace mvee::image {

class DebugInfo {
 public:
  DebugInfo(std::shared_ptr<const Object> object, std::string path,
            std::string debug_root = kSystemDebugRoot);

  [[nodiscard]] const Object& object() const { return *main_.object; }
  [[nodiscard]] const std::string& path() const { return main_.path; }
  // The debug file's, if the object was stripped of its own.
  [[nodiscard]] const SymbolTable& symbols() const;
  [[nodiscard]] std::optional<FrameEntry> frame_entry(uint64_t address) const;

  // For each address at least one position: inlined functions first, with names demangled. Answers
  // are remembered. New ones cost a fork or two, so ask for many at once.
  using Positions = std::map<uint64_t, std::vector<SourcePosition>>;
  [[nodiscard]] Positions positions_at(std::span<const uint64_t> addresses) const;

  // As SourceMap::addresses_of.
  [[nodiscard]] std::vector<uint64_t> addresses_of(const std::string& file, uint64_t line) const;

 private:
  struct DwarfSections {
    std::vector<DebugSection> own;
    std::vector<DebugSection> supplementary;
  };
  struct DebugFrames {
    explicit DebugFrames(DebugSection loaded) : section(std::move(loaded)), table(section.bytes) {}
    DebugSection section;
    FrameTable table;
  };

  [[nodiscard]] const DebugFile& debug_file() const;
  [[nodiscard]] Positions look_up(std::span<const uint64_t> addresses) const;
  [[nodiscard]] std::string symbol_name_at(uint64_t address) const;
  // Empty if there is no debug information, or it is too damaged.
  [[nodiscard]] std::vector<uint8_t> ask(
      const std::function<void(SourceMap&, Answer&)>& question) const;

  DebugFile main_;
  std::string debug_root_;
  Lazy<DebugFile> debug_file_;
  Lazy<DwarfSections> dwarf_;
  Lazy<std::unique_ptr<DebugFrames>> debug_frames_;
  mutable std::atomic<int> failures_ = 0;
  mutable std::mutex mutex_;
  mutable Positions known_;
};

}  // namespace mvee::image
