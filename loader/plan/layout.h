// How the variants' address spaces differ.
#pragma once

#include <cstdint>

namespace mvee::loader {

enum class Layout : uint8_t {
  Mirrored,   // everything, by the distance between the variants' slices
  Code,       // loaded images and executable memory
  Identical,  // nothing
};

}  // namespace mvee::loader
