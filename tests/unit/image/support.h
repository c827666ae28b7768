// What the tests of this folder share.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/image/object.h"

namespace mvee::image {

inline constexpr const char* kLibc = "/lib/x86_64-linux-gnu/libc.so.6";

// From pairs of hexadecimal digits, with spaces anywhere between them.
std::vector<uint8_t> hex(std::string_view digits);

// The path of a program built from programs/.
std::string program(const std::string& name);

std::shared_ptr<const Object> open_object(const std::string& path);
std::string output_of(const std::string& shell_command);
bool is_installed(const std::string& command);

// Throws if the object lacks the symbol.
Symbol symbol_named(const Object& object, std::string_view name);

// A copy of the object with a few bytes of `part`, which lies within it, changed at random.
std::vector<uint8_t> mutate(const Object& object, Bytes part, std::mt19937& random);

struct ListedInstruction {
  uint64_t address = 0;
  size_t length = 0;
  std::string text;
};

// What objdump makes of the .text section.
std::vector<ListedInstruction> list_instructions(const std::string& path);

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] std::string path(const std::string& name = "") const { return path_ / name; }
  // Returns the path of the new file, which is executable.
  [[nodiscard]] std::string write(const std::string& name, Bytes contents) const;

 private:
  std::filesystem::path path_;
};

// Memory in which a test runs the code that it has put together.
class CodeArena {
 public:
  static constexpr size_t kSize = 0x4000;

  CodeArena();
  CodeArena(const CodeArena&) = delete;
  CodeArena& operator=(const CodeArena&) = delete;
  ~CodeArena() { munmap(start_, kSize); }

  [[nodiscard]] uint8_t* at(size_t offset) const { return start_ + offset; }
  [[nodiscard]] uint64_t address(size_t offset) const {
    return reinterpret_cast<uint64_t>(at(offset));
  }
  void put(size_t offset, Bytes code) const;
  // Calls the code at offset zero.
  [[nodiscard]] uint64_t call(uint64_t first = 0, uint64_t second = 0) const;

 private:
  uint8_t* start_;
};

}  // namespace mvee::image
