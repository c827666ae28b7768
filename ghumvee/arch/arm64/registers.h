// The arm64 register file.
//
// ptrace shows neither the call in progress nor its first argument, which the result overwrites.
// Both are kept beside the real registers, so that the monitor can treat calls as on x86-64.
#pragma once

#include <sys/ucontext.h>
#include <sys/user.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <utility>
#include <vector>

#include "replication/results.h"
#include "syscalls/table/row.h"

namespace mvee {

inline constexpr uint64_t kSyscallLength = 4;
inline constexpr uint64_t kRedZone = 0;

// DWARF's numbers.
inline constexpr size_t kFramePointerColumn = 29;
inline constexpr size_t kStackPointerColumn = 31;
inline constexpr size_t kPcColumn = 32;
inline constexpr size_t kColumnCount = 33;

inline std::array<uint64_t, kColumnCount> in_dwarf_order(const user_regs_struct& registers) {
  std::array<uint64_t, kColumnCount> columns{};
  std::ranges::copy(registers.regs, columns.begin());
  columns[kStackPointerColumn] = registers.sp;
  columns[kPcColumn] = registers.pc;
  return columns;
}

struct Registers : user_regs_struct {
  static constexpr uint64_t kNoCall = ~uint64_t{0};
  static constexpr unsigned kCallRegister = 8;

  unsigned long long& pc() { return user_regs_struct::pc; }
  unsigned long long& sp() { return user_regs_struct::sp; }
  [[nodiscard]] uint64_t pc() const { return user_regs_struct::pc; }
  [[nodiscard]] uint64_t sp() const { return user_regs_struct::sp; }

  [[nodiscard]] uint64_t call_number() const { return static_cast<uint32_t>(call); }
  [[nodiscard]] syscalls::Arguments arguments() const {
    return {first_argument, regs[1], regs[2], regs[3], regs[4], regs[5]};
  }
  [[nodiscard]] int64_t result() const { return static_cast<int64_t>(regs[0]); }
  [[nodiscard]] bool in_call() const { return static_cast<int32_t>(call) >= 0; }
  [[nodiscard]] bool is_64_bit() const { return (pstate & kMode32) == 0; }

  void set_call(uint64_t number) { call = number; }
  void set_arguments(const syscalls::Arguments& args) {
    std::ranges::copy(args, std::begin(regs));
    first_argument = args[0];
  }
  void set_result(int64_t result) { regs[0] = static_cast<uint64_t>(result); }
  // At the entry of a call this skips it.
  void leave_call() { call = kNoCall; }
  // The task will make the same call again.
  void rewind_call() {
    regs[0] = first_argument;
    pc() -= kSyscallLength;
    leave_call();
  }
  // Before a signal's handler starts. This kernel has forgotten the call by then.
  void settle_restart(bool has_restart_flag) {
    if (!in_call() || !replication::is_restart(result())) return;
    if (result() == replication::kRestartAlways ||
        (result() == replication::kRestartIfAllowed && has_restart_flag)) {
      return rewind_call();
    }
    set_result(-EINTR);
  }
  // At a handler's first instruction, where its ucontext_t is.
  [[nodiscard]] uint64_t signal_context() const { return sp() + sizeof(siginfo_t); }

  // For a child of clone. Its thread pointer is no part of these.
  void take_stack_of(const Registers& fresh) { sp() = fresh.sp(); }
  // Drops all that the program's next instructions cannot depend on.
  void keep_visible_state() {
    constexpr uint64_t kConditionFlags = 0xf0000000;
    pstate &= kConditionFlags;
    leave_call();
  }

  // There is no IP-MON.
  [[nodiscard]] static uint64_t ipmon_base() { return 0; }
  static void set_ipmon_base(uint64_t /*base*/) {}
  static void take_saved(const auto& /*frame*/) {}

  [[nodiscard]] std::vector<std::pair<const char*, uint64_t>> named() const {
    static constexpr std::array kNames = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                          "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                          "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                          "x24", "x25", "x26", "x27", "x28", "x29", "x30"};
    std::vector<std::pair<const char*, uint64_t>> all{{"pc", pc()}, {"sp", sp()}};
    for (size_t index = 0; index < kNames.size(); ++index)
      all.emplace_back(kNames[index], regs[index]);
    all.emplace_back("pstate", pstate);
    return all;
  }

  static constexpr uint64_t kMode32 = 0x10;

  uint64_t call = kNoCall;
  uint64_t first_argument = 0;
};

}  // namespace mvee
