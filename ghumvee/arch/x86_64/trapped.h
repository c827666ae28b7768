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

// The length of the `rdtsc` or `rdtscp` that `code` begins with, or 0.
inline unsigned tsc_read_length(std::span<const uint8_t> code) {
  if (code.size() >= 2 && code[0] == 0x0f && code[1] == 0x31) return 2;
  return code.size() >= 3 && code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xf9 ? 3 : 0;
}

void complete_tsc_read(Registers& registers, const auto& /*memory*/, unsigned length,
                       uint64_t ticks) {
  registers.rax = static_cast<uint32_t>(ticks);
  registers.rdx = ticks >> 32;
  if (length == 3) registers.rcx = 0;
  registers.rip += length;
}

// Changing the first byte of `pause` makes it `hlt; nop`.
inline constexpr std::array<uint8_t, 2> kPause{0xf3, 0x90};
inline constexpr std::array<uint8_t, 1> kTrappedPause{0xf4};

// An `rdrand`, `rdseed` or `rdpid` whose opcode has been changed to that of `ud1`.
struct RandomRead {
  unsigned length = 0;
  unsigned target = 0;  // the register's number
  unsigned bits = 32;
  bool wants_processor = false;

  static std::optional<RandomRead> decode(std::span<const uint8_t, 8> code) {
    RandomRead read;
    size_t at = 0;
    if (code[at] == 0x66) read.bits = 16;
    read.wants_processor = code[at] == 0xf3;
    if (read.bits == 16 || read.wants_processor) ++at;
    if ((code[at] & 0xf0) == 0x40) {
      if ((code[at] & 8) != 0) read.bits = 64;
      read.target = (code[at++] & 1) * 8;
    }
    if (code[at] != 0x0f || code[at + 1] != 0xb9 || code[at + 2] < 0xf0) return std::nullopt;
    read.target += code[at + 2] & 7;
    read.length = at + 3;
    return read;
  }

  void complete(Registers& registers, uint64_t random) const {
    constexpr uint64_t kStatusFlags = 0x8d5;
    constexpr uint64_t kCarry = 1;
    auto& value = registers.numbered(target);
    registers.rip += length;
    if (wants_processor) {
      value = 0;
      return;
    }
    if (bits == 16) random = (value & ~uint64_t{UINT16_MAX}) | static_cast<uint16_t>(random);
    value = bits == 32 ? static_cast<uint32_t>(random) : random;
    registers.eflags = (registers.eflags & ~kStatusFlags) | kCarry;
  }
};

// `int3`, the si_code of its SIGTRAP, and how far beyond it the task then stands.
using Breakpoint = std::array<uint8_t, 1>;
inline constexpr Breakpoint kBreakpoint{0xcc};
inline constexpr int kBreakpointCode = SI_KERNEL;
inline constexpr uint64_t kBreakpointAdvance = 1;

// For a function's start: movabs $target, %rax; jmp *%rax
using FarJump = std::array<uint8_t, 12>;

inline FarJump jump_to(uint64_t target) {
  FarJump jump = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  std::memcpy(&jump[2], &target, sizeof target);
  return jump;
}

// Well within that of `jmp`.
inline constexpr uint64_t kJumpReach = uint64_t{1} << 30;

}  // namespace mvee
