// Which in-process calls wait for every variant before they run.
#pragma once

#include <cstdint>

namespace mvee::replication {

inline constexpr unsigned kMaxVariants = 8;

enum class Policy : uint8_t {
  Disclosure,     // those with an outside effect
  Comprehensive,  // all
  Execution,      // only those that start code, which always go to GHUMVEE
};

}  // namespace mvee::replication
