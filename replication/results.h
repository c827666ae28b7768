// Results that only the kernel and the monitors see.
#pragma once

#include <cstdint>

namespace mvee::replication {

inline constexpr int64_t kRestartIfAllowed = -512;  // ERESTARTSYS
inline constexpr int64_t kRestartAlways = -513;     // ERESTARTNOINTR
inline constexpr int64_t kRestartBlock = -516;      // ERESTART_RESTARTBLOCK

constexpr bool is_restart(int64_t result) {
  return result <= kRestartIfAllowed && result >= kRestartBlock;
}
constexpr bool is_error(int64_t result) { return result < 0 && result > -4096; }

// The time stamp counter that programs see follows CLOCK_MONOTONIC_RAW, because IP-MON cannot
// read the real one either. `scale` is in ticks per nanosecond, with 32 fraction bits.
constexpr uint64_t time_stamp(uint64_t nanoseconds, uint64_t scale) {
  return static_cast<uint64_t>(static_cast<unsigned __int128>(nanoseconds) * scale >> 32);
}

}  // namespace mvee::replication
