// What the monitor asks of an arm64 processor, and tells the program about it.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <vector>

namespace mvee {

inline constexpr bool kHasIpmon = false;
// PR_SET_TSC came with Linux 6.12, and does not outlast an exec.
inline constexpr bool kCanAlwaysTrapCounter = false;
inline constexpr std::optional<size_t> kDebugRegistersOffset;

// The bits of AT_HWCAP and AT_HWCAP2 that the program gets to see. The rest announce what differs
// between variants or cores (`rndr`, memory tags, the ID registers), or state that a call of the
// monitor's would lose (SVE, SME) or that its changes to code would violate (BTI, GCS).
inline constexpr uint64_t kShownCapabilities = UINT32_MAX & ~(1U << 11 | 1U << 22);
inline constexpr uint64_t kShownCapabilities2 =
    1U << 0 | 1U << 7 | 1U << 8 | 1U << 13 | 1U << 14 | 1U << 15 | 1U << 20 | 1U << 21;

// The counter that programs see counts nanoseconds.
inline uint64_t read_counter() {
  timespec time{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC_RAW, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

// Touches no errno.
template <class A = int, class B = int, class C = int, class D = int>
int64_t raw_call(int64_t number, A a = 0, B b = 0, C c = 0, D d = 0) {
  register int64_t x8 asm("x8") = number;
  register uint64_t x0 asm("x0") = (uint64_t)a;
  register uint64_t x1 asm("x1") = (uint64_t)b;
  register uint64_t x2 asm("x2") = (uint64_t)c;
  register uint64_t x3 asm("x3") = (uint64_t)d;
  register uint64_t x4 asm("x4") = 0;
  asm volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
  return static_cast<int64_t>(x0);
}

// These serve IP-MON alone.
inline bool can_exchange_gs() { return false; }
inline bool try_protection_key() {
  errno = ENOTSUP;
  return false;
}
inline bool close_protection_key(std::vector<uint8_t>& /*vector_registers*/, unsigned /*key*/) {
  return false;
}

}  // namespace mvee
