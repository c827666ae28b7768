// The stack with which a program starts, taken apart so that it can be built again elsewhere.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/plan/slices.h"

namespace mvee::loader {

struct StartInfo {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::vector<std::array<uint64_t, 2>> auxiliary;  // without the final AT_NULL
  std::map<uint64_t, std::string> pointees;        // what AT_RANDOM and the like point to

  [[nodiscard]] uint64_t get(uint64_t type) const;
  void set(uint64_t type, uint64_t value);  // only if the kernel supplied that type
};

// `bytes` runs from the first stack pointer, at `address`, to the top of the stack.
std::optional<StartInfo> parse_stack(std::span<const uint8_t> bytes, uint64_t address);

struct StackImage {
  uint64_t pointer = 0;
  std::vector<uint8_t> bytes;  // from `pointer` to the top
  replication::Range arguments;
  replication::Range environment;
  replication::Range auxiliary;
};

StackImage build_stack(const StartInfo& info, uint64_t top, uint64_t padding);

// The padding for each variant's stack, at least `least`, such that the first stack pointers are
// equally far from the top although the contents differ. If `are_scattered`, they only lie in the
// same page, and no two end in the same byte.
std::vector<uint64_t> even_out_stacks(std::span<const StartInfo> infos, uint64_t least,
                                      bool are_scattered, const Random& random);

}  // namespace mvee::loader
