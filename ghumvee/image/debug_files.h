// Finds the files that hold an object's debug information, and unpacks their sections.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ghumvee/image/object.h"

namespace mvee::image {

inline constexpr const char* kSystemDebugRoot = "/usr/lib/debug";

struct DebugFile {
  std::shared_ptr<const Object> object;
  std::string path;
};

// By build id or else by .gnu_debuglink, in the places where gdb looks.
std::optional<DebugFile> find_separate_debug_file(const DebugFile& stripped,
                                                  const std::string& debug_root);

// The file into which dwz has moved what several objects have in common.
std::optional<DebugFile> find_supplementary_file(const DebugFile& file,
                                                 const std::string& debug_root);

struct DebugSection {
  std::string name;
  Bytes bytes;  // empty if the section is missing, damaged, or compressed by other than zlib
  std::shared_ptr<const void> storage;
};

DebugSection load_debug_section(const std::shared_ptr<const Object>& object, std::string_view name);

// Empty if it has none.
Bytes build_id_of(const Object& object);

}  // namespace mvee::image
