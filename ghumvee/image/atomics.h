// Whether the synchronisation agents see all of an object's atomic instructions.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/image/object.h"

namespace mvee::image {

// Some of it was compiled by mvee-cc, or it is one of the runtime's libraries.
bool uses_agents(const Object& object);

// The lowest address of a locked instruction, or an xchg with memory, that does not lie between two
// calls to the agent. Fences do not count, nor does glibc's dynamic loader, which every program
// needs and whose atomics matter only while it loads an object.
//
// An atomic load or release store is a plain mov, and cannot be found.
std::optional<uint64_t> first_unordered_atomic(const Object& object);

}  // namespace mvee::image
