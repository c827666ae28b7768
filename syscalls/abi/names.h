// The name of every system call, and its number on each instruction set.
#pragma once

#include <array>
#include <cstdint>
#include <iterator>

#include "syscalls/abi/numbers.h"

namespace mvee::syscalls {

struct NamedNumber {
  uint16_t number;  // the native one
  const char* name;
  std::array<uint16_t, 2> numbers;

  [[nodiscard]] constexpr uint16_t on(abi::Isa isa) const {
    return numbers[static_cast<size_t>(isa)];
  }
};

// In the order of x86-64, whose last number is the highest of both.
inline constexpr NamedNumber kCallNames[] = {
#define MVEE_CALL(name, x86, arm) {nr::name, #name, {x86, arm}},
#include "syscalls/abi/calls.def"
#undef MVEE_CALL
};

inline constexpr unsigned kNumberLimit = kCallNames[std::size(kCallNames) - 1].number + 1;

// For each instruction set and number, one more than the call's index; 0 if there is no such call.
inline constexpr auto kCallIndexes = [] {
  std::array<std::array<uint16_t, kNumberLimit>, 2> indexes{};
  uint16_t count = 0;
  for (const NamedNumber& call : kCallNames) {
    indexes[0][call.numbers[0]] = indexes[1][call.numbers[1]] = ++count;
  }
  return indexes;
}();

// Null if Linux has no such call.
constexpr const NamedNumber* find_number(abi::Isa isa, uint64_t number) {
  const uint16_t index = number < kNumberLimit ? kCallIndexes[static_cast<size_t>(isa)][number] : 0;
  return index == 0 ? nullptr : &kCallNames[index - 1];
}

constexpr const char* call_name(uint64_t number) {
  const NamedNumber* call = find_number(abi::kNativeIsa, number);
  return call == nullptr ? nullptr : call->name;
}

}  // namespace mvee::syscalls
