// What a user types after --break, --watch or --checkpoint-at, resolved in a C++ program.
// Instrumented: ghumvee/image/location.cc
#include <algorithm>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/files.h"
#include "ghumvee/image/location.h"
#include "tests/fuzz/fuzz.h"

namespace {

using mvee::fuzz::require;
using mvee::image::DebugInfo;
using mvee::image::Location;

DebugInfo open_program() {
  const std::string path = MVEE_BUILD_DIRECTORY "/tests/unit/image/programs/shapes_dwarf5";
  const mvee::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  require(static_cast<bool>(file), "shapes_dwarf5 has been built");
  return {mvee::image::Object::open(file.get()), path};
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const DebugInfo kProgram = open_program();
  const std::string text(data, data + size);
  const Location location = mvee::image::parse_location(text);
  if (location.kind == Location::Kind::Symbol) {
    require(location.name == text, "a symbol stays as typed");
  } else {
    const char* separator = location.kind == Location::Kind::Line ? ":" : "+";
    require(mvee::image::parse_location(location.name + separator +
                                        std::to_string(location.number)) == location,
            "a location comes back from its own text");
  }

  for (const mvee::image::Target& target : resolve(location, kProgram)) {
    require(std::ranges::any_of(kProgram.object().layout().segments,
                                [&](const auto& segment) {
                                  return target.address - segment.address <= segment.memory_size;
                                }),
            "a target lies in the program");
  }
  return 0;
}
