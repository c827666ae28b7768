// The x86-64 register file.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>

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
  // In the order of their encoding.
  unsigned long long& numbered(unsigned number) {
    return *std::array{&rax, &rcx, &rdx, &rbx, &rsp, &rbp, &rsi, &rdi,
                       &r8,  &r9,  &r10, &r11, &r12, &r13, &r14, &r15}[number % 16];
  }
};

}  // namespace mvee
