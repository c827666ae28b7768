// Whether IP-MON can keep its data behind a protection key here.
#pragma once

#include <sys/mman.h>

#include <cerrno>

namespace mvee {

// False leaves errno set. ipmon/entry.S opens the key with instructions of BMI2.
inline bool try_protection_key() {
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  if (key < 0) return false;
  pkey_free(key);
  errno = ENOTSUP;
  return __builtin_cpu_supports("bmi2") != 0;
}

}  // namespace mvee
