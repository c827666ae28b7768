// The interface of kernel-patch/, whose <asm/ipmon.h> no distribution installs.
#pragma once

#include <array>
#include <cstdint>

namespace mvee::ipmon::patch {

// Requests of ptrace.
inline constexpr int kRegister = 0x49500001;
inline constexpr int kEnable = 0x49500002;

inline constexpr uint64_t kRefusedEvent = 0x10000;

struct CallSet {
  void add(unsigned number) { words.at(number / 64) |= uint64_t{1} << number % 64; }

  std::array<uint64_t, 8> words{};
};

struct Registration {
  uint64_t entry = 0;
  uint64_t tsc_entry = 0;
  uint64_t gate = 0;
  uint64_t helper = 0;
  uint64_t leave = 0;
  uint64_t exempt_start = 0;
  uint64_t exempt_end = 0;
  CallSet whitelist;
  CallSet unguarded;
};

// What IP-MON tells the kernel as it leaves.
struct Answer {
  enum class Action : uint64_t { Forward, Complete };  // NOLINT(performance-enum-size): a register
  Action action = Action::Forward;
  uint64_t result = 0;
};

}  // namespace mvee::ipmon::patch
