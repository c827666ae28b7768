// A fuzz target is NAME.cc with this function, seeds in seeds/NAME/, and a line in meson.build.
// Its comment "Instrumented:" names the sources that scripts/fuzz compiles with it.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace mvee::fuzz {

inline void require(bool holds, const char* property) {
  if (holds) return;
  (void)std::fprintf(stderr, "untrue: %s\n", property);
  std::abort();
}

}  // namespace mvee::fuzz
