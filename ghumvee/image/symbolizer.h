// Backtraces and the names of addresses, for any number of processes and from any thread.
//
// All text here comes from the program's files. Escape it before it reaches a terminal.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/image/address_space.h"
#include "ghumvee/image/debug_info.h"
#include "ghumvee/image/frame_registers.h"
#include "ghumvee/image/unwinder.h"

namespace mvee::image {

// Each part is empty or zero where it is not known.
struct Frame {
  uint64_t address = 0;
  std::string object;   // its path
  uint64_t offset = 0;  // `address` as the linker knew it
  std::string function;
  std::string file;
  uint64_t line = 0;
  bool is_inlined = false;  // into the next frame, which has the same address
  bool is_signal_frame = false;
};

// "reply (server.c:41)", or "reply (server+0x1234)", "server+0x1234" or "0x7f0012345678".
std::string to_string(const Frame& frame);

struct Variable {
  std::string name;
  uint64_t offset = 0;  // of the address within the variable
  std::string object;
};

// Keeps what it has read, and so every object that it was asked about, for as long as it lives.
class Symbolizer {
 public:
  static constexpr size_t kDefaultDepth = 64;

  explicit Symbolizer(std::string debug_root = kSystemDebugRoot)
      : debug_root_(std::move(debug_root)) {}

  // Innermost first. Inlined frames do not count towards `depth`.
  std::vector<Frame> backtrace(const FrameRegisters& registers, const AddressSpace& space,
                               size_t depth = kDefaultDepth);
  // The frames for one address of code: at least one.
  std::vector<Frame> frames_at(uint64_t address, const AddressSpace& space);
  std::optional<Variable> variable_at(uint64_t address, const AddressSpace& space);

  const DebugInfo& debug_info(const std::shared_ptr<const Object>& object, const std::string& path);

 private:
  std::vector<Frame> describe(const std::vector<StackFrame>& stack, const AddressSpace& space);

  std::string debug_root_;
  std::mutex mutex_;
  std::map<const Object*, DebugInfo> infos_;
};

}  // namespace mvee::image
