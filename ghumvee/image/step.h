// What a single step will do, as far as the proof of a spin needs to know.
#pragma once

#include <optional>
#include <vector>

#include "ghumvee/arch/registers.h"
#include "ghumvee/image/byte_reader.h"

namespace mvee::image {

struct Step {
  struct Write {
    uint64_t address;
    size_t size;
  };
  std::vector<Write> writes;      // all that it may write, and perhaps more
  bool writes_elsewhere = false;  // also where `writes` cannot say

  // A store-exclusive fails whenever it is stepped. If memory holds `value` already, it would have
  // done nothing but leave these registers.
  struct ExclusiveStore {
    std::vector<uint8_t> value;
    Registers after;
  };
  std::optional<ExclusiveStore> exclusive;
};

// For the instruction that `code` begins with. Nothing if it must not be stepped.
std::optional<Step> foresee_step(Bytes code, const Registers& registers);

}  // namespace mvee::image
