// What the monitor asks of an x86-64 processor, and tells the program about it.
#pragma once

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/user.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace mvee {

inline constexpr bool kHasIpmon = true;
inline constexpr bool kCanAlwaysTrapCounter = true;
inline constexpr std::optional<size_t> kDebugRegistersOffset = offsetof(user, u_debugreg);

// The bits of AT_HWCAP and AT_HWCAP2 that the program gets to see.
inline constexpr uint64_t kShownCapabilities = UINT64_MAX;
inline constexpr uint64_t kShownCapabilities2 = UINT64_MAX;

inline uint64_t read_counter() { return __builtin_ia32_rdtsc(); }

// Touches no errno.
template <class A = int, class B = int, class C = int, class D = int>
int64_t raw_call(int64_t number, A a = 0, B b = 0, C c = 0, D d = 0) {
  asm volatile("mov %4, %%r10; xor %%r8d, %%r8d; syscall"
               : "+a"(number)
               : "D"((uint64_t)a), "S"((uint64_t)b), "d"((uint64_t)c), "r"((uint64_t)d)
               : "rcx", "r8", "r10", "r11", "memory");
  return number;
}

inline bool can_exchange_gs() { return (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0; }

// Whether IP-MON can keep its data behind a protection key here. False leaves errno set.
// ipmon/entry.S opens the key with instructions of BMI2.
inline bool try_protection_key() {
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  if (key < 0) return false;
  pkey_free(key);
  errno = ENOTSUP;
  return __builtin_cpu_supports("bmi2") != 0;
}

// Changes PKRU among a task's vector registers. False if the key was closed already.
inline bool close_protection_key(std::vector<uint8_t>& vector_registers, unsigned key) {
  constexpr size_t kPresenceByte = 513;  // bits 8 to 15 of XSTATE_BV
  static const unsigned kRightsOffset = [] {
    constexpr unsigned kStateLeaf = 0xd;
    constexpr unsigned kRightsComponent = 9;
    unsigned size = 0, offset = 0, unused = 0;
    __cpuid_count(kStateLeaf, kRightsComponent, size, offset, unused, unused);
    return offset;
  }();
  uint8_t& rights = vector_registers.at(kRightsOffset + key / 4);
  const auto closed = static_cast<uint8_t>(rights | PKEY_DISABLE_ACCESS << key % 4 * 2);
  if (std::exchange(rights, closed) == closed) return false;
  vector_registers[kPresenceByte] |= 2;
  return true;
}

}  // namespace mvee
