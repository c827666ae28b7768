// jemalloc seeds each thread's generator with the address of the thread's state, and draws from it
// where large objects begin and when to read the clock. The patch narrows that store to 32 bits,
// which are equal in all variants.
#pragma once

#include "ghumvee/image/hooks.h"

namespace mvee::image {

// Nothing unless the object holds a copy of jemalloc.
std::vector<Patch> jemalloc_seed_patches(const Object& object);

}  // namespace mvee::image
