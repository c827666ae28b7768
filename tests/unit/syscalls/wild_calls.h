// Every row, with seeded random arguments and memory.
#pragma once

#include <gtest/gtest.h>

#include "tests/unit/syscalls/variant.h"

namespace mvee::syscalls::test {

inline std::string title(const Call& call) {
  return std::string(call.name) + ' ' + (call.command != nullptr ? call.command : "");
}

inline Arguments selecting(const Call& call, Arguments values) {
  for (const Selector& selector : {call.when, call.also}) {
    uint64_t& value = values[selector.argument];
    value = (value & ~uint64_t{selector.mask}) | selector.value;
  }
  return values;
}

// A mixture of valid pointers, pointers near a fault, small numbers and extremes.
inline uint64_t wild_word(const Variant& variant, std::mt19937_64& random) {
  switch (random() % 6) {
    case 0:
      return random();
    case 1:
      return -(random() % 3);
    case 2:
      return variant.end() - random() % 200;
    case 3:
      return variant.base() + random() % 500 * 8;
    default:
      return random() % 40;
  }
}

template <class Check>
void for_wild_calls(Check check) {
  Variant variant(1);
  std::mt19937_64 random(1);
  auto* cells = variant.make<uint64_t>(600);
  for (const Call& call : all_calls()) {
    SCOPED_TRACE(title(call));
    for (int i = 0; i < 600; ++i) cells[i] = wild_word(variant, random);
    for (int round = 0; round < 10; ++round) {
      Arguments values;
      for (uint64_t& value : values) value = wild_word(variant, random);
      check(variant, call, selecting(call, values), random);
    }
  }
}

}  // namespace mvee::syscalls::test
