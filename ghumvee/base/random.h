// Secret random numbers, for layouts and keys.
#pragma once

#include <sys/random.h>

#include <cstdint>

#include "ghumvee/base/error.h"

namespace mvee {

inline uint64_t secret_random() {
  uint64_t value = 0;
  check(getrandom(&value, sizeof value, 0), "get random numbers");
  return value;
}

}  // namespace mvee
