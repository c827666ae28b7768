// The instructions that are made to trap, because each variant would get its own answer or because
// they are a good place to switch threads, and those that the monitor plants.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "ghumvee/arch/registers.h"

namespace mvee {

// `mrs` into x0.
inline constexpr uint32_t kReadCounter = 0xd53be040;              // cntvct_el0
inline constexpr uint32_t kReadSynchronisedCounter = 0xd53be0c0;  // cntvctss_el0
inline constexpr uint32_t kReadFrequency = 0xd53be000;            // cntfrq_el0
inline constexpr uint32_t kTargetBits = 31;                       // all set for xzr

// The length of the read of the virtual counter, or of its frequency, that `code` begins with, or
// 0.
inline unsigned tsc_read_length(std::span<const uint8_t> code) {
  uint32_t word = 0;
  if (code.size() >= sizeof word) std::memcpy(&word, code.data(), sizeof word);
  word &= ~kTargetBits;
  const bool reads =
      word == kReadCounter || word == kReadSynchronisedCounter || word == kReadFrequency;
  return reads ? sizeof word : 0;
}

// The counter that programs see runs at 1 GHz.
void complete_tsc_read(Registers& registers, const auto& memory, unsigned length, uint64_t ticks) {
  const uint32_t word = memory.template get<uint32_t>(registers.pc()).value_or(kTargetBits);
  if (const uint32_t target = word & kTargetBits; target != kTargetBits) {
    registers.regs[target] = (word ^ target) == kReadFrequency ? 1'000'000'000 : ticks;
  }
  registers.pc() += length;
}

// `yield`, and `udf #1`.
inline constexpr std::array<uint8_t, 4> kPause{0x3f, 0x20, 0x03, 0xd5};
inline constexpr std::array<uint8_t, 4> kTrappedPause{0x01, 0x00, 0x00, 0x00};

// `rndr` is hidden from the program instead of being made to trap.
struct RandomRead {
  static std::optional<RandomRead> decode(std::span<const uint8_t, 8> /*code*/) {
    return std::nullopt;
  }
  static void complete(Registers& /*registers*/, uint64_t /*random*/) {}
};

// `brk #0`, the si_code of its SIGTRAP, and how far beyond it the task then stands.
using Breakpoint = std::array<uint8_t, 4>;
inline constexpr Breakpoint kBreakpoint{0x00, 0x00, 0x20, 0xd4};
inline constexpr int kBreakpointCode = TRAP_BRKPT;
inline constexpr uint64_t kBreakpointAdvance = 0;

// For a function's start: ldr x16, 8; br x16; and the target.
using FarJump = std::array<uint8_t, 16>;

inline FarJump jump_to(uint64_t target) {
  FarJump jump = {0x50, 0x00, 0x00, 0x58, 0x00, 0x02, 0x1f, 0xd6};
  std::memcpy(&jump[8], &target, sizeof target);
  return jump;
}

// Of `b`.
inline constexpr uint64_t kJumpReach = uint64_t{128} << 20;

}  // namespace mvee
