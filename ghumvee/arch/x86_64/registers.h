// The x86-64 register file.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "syscalls/table/row.h"

namespace mvee {

inline constexpr uint64_t kSyscallLength = 2;
inline constexpr uint64_t kRedZone = 128;

// DWARF's numbers.
inline constexpr size_t kFramePointerColumn = 6;
inline constexpr size_t kStackPointerColumn = 7;
inline constexpr size_t kPcColumn = 16;
inline constexpr size_t kColumnCount = 17;

inline std::array<uint64_t, kColumnCount> in_dwarf_order(const user_regs_struct& r) {
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

struct Registers : user_regs_struct {
  static constexpr uint64_t kNoCall = ~uint64_t{0};
  static constexpr uint64_t kCode64 = 0x33;

  unsigned long long& pc() { return rip; }
  unsigned long long& sp() { return rsp; }
  [[nodiscard]] uint64_t pc() const { return rip; }
  [[nodiscard]] uint64_t sp() const { return rsp; }

  [[nodiscard]] uint64_t call_number() const { return static_cast<uint32_t>(orig_rax); }
  [[nodiscard]] syscalls::Arguments arguments() const { return {rdi, rsi, rdx, r10, r8, r9}; }
  [[nodiscard]] int64_t result() const { return static_cast<int64_t>(rax); }
  [[nodiscard]] bool in_call() const { return static_cast<int32_t>(orig_rax) >= 0; }
  [[nodiscard]] bool is_64_bit() const { return cs == kCode64; }

  void set_call(uint64_t number) { orig_rax = number; }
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
  // Before a signal's handler starts. With the call's number and restart code in place, this kernel
  // applies SA_RESTART itself.
  static void settle_restart(bool /*has_restart_flag*/) {}
  // At a handler's first instruction, where its ucontext_t is.
  [[nodiscard]] uint64_t signal_context() const { return rdx; }

  // For a child of clone.
  void take_stack_of(const Registers& fresh) { rsp = fresh.rsp, fs_base = fresh.fs_base; }
  // Drops all that the program's next instructions cannot depend on.
  void keep_visible_state() {
    constexpr uint64_t kArithmeticFlags = 0xcd5;
    eflags &= kArithmeticFlags;
    leave_call();
  }

  // Through which IP-MON finds the thread's block.
  [[nodiscard]] uint64_t ipmon_base() const { return gs_base; }
  void set_ipmon_base(uint64_t base) { gs_base = base; }
  // From an ipmon::Frame.
  void take_saved(const auto& frame) {
    set_arguments(frame.args);
    rax = frame.rax, rbx = frame.rbx, rbp = frame.rbp, rcx = frame.rcx, r11 = frame.r11;
    r12 = frame.r12, r13 = frame.r13, r14 = frame.r14, r15 = frame.r15, eflags = frame.flags;
  }

  [[nodiscard]] std::vector<std::pair<const char*, uint64_t>> named() const {
    return {{"rip", rip}, {"rsp", rsp}, {"rbp", rbp},      {"rax", rax}, {"rbx", rbx},
            {"rcx", rcx}, {"rdx", rdx}, {"rsi", rsi},      {"rdi", rdi}, {"r8", r8},
            {"r9", r9},   {"r10", r10}, {"r11", r11},      {"r12", r12}, {"r13", r13},
            {"r14", r14}, {"r15", r15}, {"eflags", eflags}};
  }
  // In the order of their encoding.
  unsigned long long& numbered(unsigned number) {
    return *std::array{&rax, &rcx, &rdx, &rbx, &rsp, &rbp, &rsi, &rdi,
                       &r8,  &r9,  &r10, &r11, &r12, &r13, &r14, &r15}[number % 16];
  }
};

}  // namespace mvee
