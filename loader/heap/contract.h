// What GHUMVEE and the scattered layout's heap know of each other.
//
// The heap is a small image that GHUMVEE maps into each variant, and to which it diverts the C
// library's malloc and its relatives. It takes no locks: under this layout the threads of a process
// run one at a time, and calls on private memory, its only ones, never hand the turn on.
#pragma once

#include <cstdint>

namespace mvee::heap {

// The image's variables begin here, with a Config that GHUMVEE fills in. heap.ld has the same
// number.
inline constexpr uint64_t kVariablesOffset = 0x10000;

struct Config {
  uint64_t seed;
  uint64_t errno_location;  // the C library's function, or 0
  uint32_t variant;
};

// What padding, and memory that is fresh or freed, holds. The first two variants differ in every
// bit, and the leader's is what the kernel supplies for nothing.
constexpr uint8_t filler_of(unsigned variant) { return static_cast<uint8_t>(0U - variant); }

// The heap reports one with an invalid instruction, and the reason as a first argument.
enum class Misuse : uint8_t { NotABlock, Overflow, Underflow };

}  // namespace mvee::heap
