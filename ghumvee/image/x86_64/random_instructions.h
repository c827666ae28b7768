// Instructions whose result differs between variants, and that no stock kernel can make trap.
//
// `rdrand`, `rdseed` and `rdpid` get the opcode of `ud1`, which keeps their prefixes and ModRM byte
// and which the monitor emulates. `xbegin` is replaced by its own abort.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ghumvee/image/hooks.h"

namespace mvee::image {

// All of them have this opcode byte.
inline constexpr uint8_t kRandomOpcode = 0xc7;

// Whether the bytes around `offset` would be such an instruction, if one began there.
bool resembles_random_instruction(Bytes code, size_t offset);

// For the instructions of one function. None unless all of it can be decoded, since otherwise it
// may hold data.
std::vector<Patch> patch_random_instructions(Bytes function, uint64_t file_offset);

// For the functions that hold `candidates`, which are ascending file offsets.
std::vector<Patch> patch_random_instructions(const Object& object,
                                             std::span<const uint64_t> candidates);

}  // namespace mvee::image
