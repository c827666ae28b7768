// Changes to unmodified code that keep it from turning an address into data.
//
// Temporary names: glibc 2.33 to 2.36, and gnulib of the same years, seed them with
// `(uintptr_t)&v / alignof(max_align_t)`, a `shr $4` of a stack address. The variants' stacks agree
// in their low 40 bits, so the hook narrows that shift to 32 bits by clearing its REX.W. The seed
// keeps 28 of its bits, and is still mixed with the clock or replaced by getrandom.
//
// The same search finds the instructions that random_instructions.h is about. jemalloc_seed.h has
// two more cases.
#pragma once

#include <cstdint>
#include <vector>

#include "ghumvee/image/object.h"

namespace mvee::image {

struct Patch {
  uint64_t file_offset = 0;
  std::vector<uint8_t> bytes;
};

// What becomes of a seed that is an address. Not even its low bits agree under the scattered
// layout, or between different builds; it is then replaced by 0.
enum class Seeds : uint8_t { Narrowed, Dropped };

std::vector<Patch> implicit_input_patches(const Object& object, Seeds seeds = Seeds::Narrowed);

}  // namespace mvee::image
