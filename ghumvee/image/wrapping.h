// Builds the code that sends every call of a function through the wrapper in the vDSO. Everything
// here is pure: it reads bytes and returns bytes.
//
// On x86-64 the function's first five bytes become a jump to a trampoline. That pushes four words
// and enters the wrapper: room for the result, the address and the length of what is to be
// replicated, and the address to call. There the instructions that the jump displaced run, and go
// on into the rest of the function. No thread may be inside the function when it is changed.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "ghumvee/image/byte_reader.h"

namespace mvee::image {

inline constexpr size_t kEntryJumpLength = 5;
inline constexpr size_t kHookTrampolineSize = 96;
inline constexpr unsigned kRegisterArguments = 6;

// Positions among the integer and pointer arguments, from 1 to 6. Zeros stand for the result.
struct Output {
  unsigned buffer = 0;
  unsigned length = 0;

  bool operator==(const Output&) const = default;
};

struct FunctionCode {
  uint64_t address = 0;
  Bytes code;
  Bytes after;  // what follows and is part of no other function; only a short function needs it
};

struct Wrapping {
  std::vector<uint8_t> jump;        // goes to the function's address
  std::vector<uint8_t> trampoline;  // no longer than kHookTrampolineSize
};

struct Obstacle {
  const char* reason;
};

// `wrapper` may be far away.
std::variant<Wrapping, Obstacle> wrap_function(const FunctionCode& function, Output output,
                                               uint64_t trampoline, uint64_t wrapper);

// Code that stands in for the wrapper. It decrements the word at `count`, and runs into a
// breakpoint unless that is still above 0.
inline constexpr size_t kPassCounterSize = 48;
std::vector<uint8_t> pass_counter(uint64_t count);

}  // namespace mvee::image
