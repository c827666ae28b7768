// The registers of one stack frame, as far as they can be recovered.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>

namespace mvee::image {

// DWARF's numbers for x86-64.
inline constexpr size_t kFramePointerColumn = 6;
inline constexpr size_t kStackPointerColumn = 7;
inline constexpr size_t kPcColumn = 16;
inline constexpr size_t kColumnCount = 17;

using FrameRegisters = std::array<std::optional<uint64_t>, kColumnCount>;

inline FrameRegisters frame_registers(const user_regs_struct& r) {
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

}  // namespace mvee::image
