// The heap's code, as embedded in the mvee binary: an ELF file.
#pragma once

#include <cstdint>
#include <span>

#include "loader/heap/contract.h"

extern "C" const uint8_t mvee_heap_begin[], mvee_heap_end[];

namespace mvee::heap {

inline std::span<const uint8_t> image() { return {mvee_heap_begin, mvee_heap_end}; }

}  // namespace mvee::heap
