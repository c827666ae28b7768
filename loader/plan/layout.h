// How the variants' address spaces differ.
#pragma once

#include <cstdint>

namespace mvee::loader {

enum class Layout : uint8_t {
  Mirrored,   // everything, by the distance between the variants' slices
  Scattered,  // each mapping, heap block and stack, separately
  Code,       // loaded images and executable memory
  Identical,  // nothing
};

constexpr bool moves_data(Layout layout) {
  return layout == Layout::Mirrored || layout == Layout::Scattered;
}

}  // namespace mvee::loader
