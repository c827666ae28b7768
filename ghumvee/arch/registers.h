// The x86-64 register file, and the instructions that are made to trap.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <span>

#include "syscalls/table/row.h"

namespace mvee {

inline constexpr uint64_t kSyscallLength = 2;

struct Registers : user_regs_struct {
  static constexpr uint64_t kNoCall = ~uint64_t{0};
  static constexpr uint64_t kCode64 = 0x33;

  [[nodiscard]] uint64_t call_number() const { return static_cast<uint32_t>(orig_rax); }
  [[nodiscard]] syscalls::Arguments arguments() const { return {rdi, rsi, rdx, r10, r8, r9}; }
  [[nodiscard]] int64_t result() const { return static_cast<int64_t>(rax); }
  [[nodiscard]] bool in_call() const { return static_cast<int32_t>(orig_rax) >= 0; }
  [[nodiscard]] bool is_64_bit() const { return cs == kCode64; }

  void set_arguments(const syscalls::Arguments& args) {
    rdi = args[0], rsi = args[1], rdx = args[2], r10 = args[3], r8 = args[4], r9 = args[5];
  }
  void set_result(int64_t result) { rax = static_cast<uint64_t>(result); }
  // At the entry of a call this skips it; at its exit this keeps the kernel from restarting it.
  void leave_call() { orig_rax = kNoCall; }
  // The task will make the same call again.
  void rewind_call() {
    rax = orig_rax;
    rip -= kSyscallLength;
    leave_call();
  }
  // Does what an `rdtsc` or `rdtscp` of that length does.
  void complete_tsc_read(unsigned length, uint64_t ticks) {
    rax = static_cast<uint32_t>(ticks);
    rdx = ticks >> 32;
    if (length == 3) rcx = 0;
    rip += length;
  }
};

// The length of the `rdtsc` or `rdtscp` that `code` begins with, or 0.
inline unsigned tsc_read_length(std::span<const uint8_t> code) {
  if (code.size() >= 2 && code[0] == 0x0f && code[1] == 0x31) return 2;
  return code.size() >= 3 && code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xf9 ? 3 : 0;
}

}  // namespace mvee
