// IP-MON's code, as embedded in the mvee binary.
#pragma once

#include <cstdint>
#include <span>

#include "ipmon/thread_block.h"

extern "C" const uint8_t mvee_ipmon_begin[], mvee_ipmon_end[];

namespace mvee::ipmon {

inline std::span<const uint8_t> image() { return {mvee_ipmon_begin, mvee_ipmon_end}; }
inline const Header& header() { return *reinterpret_cast<const Header*>(mvee_ipmon_begin); }

}  // namespace mvee::ipmon
