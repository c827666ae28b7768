// jemalloc seeds each thread's generator with the address of the thread's state, and draws from it
// where large objects begin and when to read the clock. Each arena has one more, for when to give
// memory back. The patch narrows those stores to 32 bits, which are equal in all variants, or
// removes them.
#pragma once

#include "ghumvee/image/hooks.h"

namespace mvee::image {

// Nothing unless the object holds a copy of jemalloc.
std::vector<Patch> jemalloc_seed_patches(const Object& object, Seeds seeds = Seeds::Narrowed);

// In Mozilla's fork, the heap checker picks the allocations to guard by a generator that is seeded
// with `a ^ a << 32`, where `a` is a static address. The patch puts a constant there; the other
// half of the seed, a stack address, stays.
std::vector<Patch> heap_checker_seed_patches(const Object& object);

}  // namespace mvee::image
