// The parts of Task that depend on how x86-64 shows registers and restarts calls.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "ghumvee/tracee/task.h"
#include "ipmon/image.h"
#include "replication/results.h"

namespace mvee {

Registers Task::get_registers() {
  Registers values;
  request(PTRACE_GETREGS, 0, reinterpret_cast<uint64_t>(&values));
  return values;
}

void Task::set_registers(const Registers& values) {
  in_kernel_.reset();
  request(PTRACE_SETREGS, 0, reinterpret_cast<uint64_t>(&values));
}

std::vector<uint8_t> Task::vector_registers() {
  std::vector<uint8_t> state(3 * replication::kPageSize);
  iovec buffer{state.data(), state.size()};
  request(PTRACE_GETREGSET, NT_X86_XSTATE, reinterpret_cast<uint64_t>(&buffer));
  state.resize(buffer.iov_len);
  return state;
}

void Task::set_vector_registers(std::span<const uint8_t> state) {
  iovec buffer{const_cast<uint8_t*>(state.data()), state.size()};
  request(PTRACE_SETREGSET, NT_X86_XSTATE, reinterpret_cast<uint64_t>(&buffer));
}

void Task::set_debug_register(unsigned index, uint64_t value) {
  request(PTRACE_POKEUSER, offsetof(user, u_debugreg) + index * sizeof value, value);
}

uint64_t Task::debug_register(unsigned index) {
  return request(PTRACE_PEEKUSER, offsetof(user, u_debugreg) + index * sizeof(uint64_t));
}

void Task::proceed(int signal) { restart(PTRACE_CONT, signal); }

void Task::enter_call(const Registers& values) {
  set_registers(values);
  hid_interruption_ = false;
  proceed();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): arm64's is not
Stop Task::stop_at_exit(Registers& /*current*/) { return Stop{Stop::Kind::CallExit}; }

int64_t Task::run(uint64_t number, const syscalls::Arguments& args, bool interruptible) {
  return run_once(number, args, interruptible);
}

int64_t Task::run_in_place() {
  if (state_ != State::AtCallEntry || !is_untouched()) {
    return run(registers.call_number(), registers.arguments(), false);
  }
  // Nothing but death can come between a call's entry and its exit, and only rax changes.
  restart(PTRACE_SYSCALL);
  listen();
  while (mailbox_->stops.empty() && !death()) tracer_->wait();
  Registers values = registers;
  values.set_result(request(PTRACE_PEEKUSER, offsetof(user_regs_struct, rax)));
  mailbox_->stops.pop_front();
  state_ = State::Elsewhere;
  if (!replication::is_restart(values.result())) in_kernel_ = values;
  return values.result();
}

void Task::return_from_signal() {
  set_registers(registers);
  do {
    restart(PTRACE_SYSCALL);
  } while (wait().kind != Stop::Kind::CallExit);
}

// A held signal must end the call in progress, and anything else must leave no trace on it.
void Task::settle_interrupted_call(Registers& current) {
  const ipmon::Header& header = ipmon::header();
  const uint64_t in_ipmon = current.rip - runtime_.ipmon();
  const bool after_call =
      current.in_call() && (current.rip == stub_.call_return() || in_ipmon == header.gate_return);
  if (held_.empty()) {
    if (after_call && in_ipmon == header.gate_return && current.result() > 0) {
      memory().put(ipmon_block + offsetof(ipmon::ThreadBlock, was_disturbed), true);
    }
    if (!after_call || current.result() != -EINTR || current.call_number() == SYS_close) return;
    current.set_result(replication::kRestartAlways);
    current.set_arguments(timeout_.shorten(current.call_number(), current.arguments(), memory(),
                                           below_stack(current, sizeof(timespec))));
    hid_interruption_ = true;
  } else if (after_call) {
    if (current.result() == replication::kRestartAlways && hid_interruption_) {
      current.set_result(-EINTR);
    }
    hid_interruption_ = false;
    current.leave_call();
  } else if (in_ipmon >= header.gate_check && in_ipmon < header.gate_return) {
    current.rip = runtime_.ipmon() + header.gate_abandon;
  } else if (current.rip == stub_.call_return() - kSyscallLength && !current.in_call()) {
    // The kernel has already prepared to restart the call.
    current.rip = stub_.call_return();
    current.set_result(replication::kRestartAlways);
  } else {
    return;
  }
  set_registers(current);
}

Stop Task::run_instruction(const Breakpoint& start, const std::function<void()>& after_step) {
  constexpr uint64_t kTrapFlag = 0x100;
  constexpr uint64_t kResumeFlag = 0x10000;  // keeps a hardware breakpoint there from hitting again
  const uint64_t address = registers.rip;
  const bool may_repeat = start[0] == 0xf2 || start[0] == 0xf3;
  Stop stop{};
  do {
    registers.eflags |= kTrapFlag | kResumeFlag;
    stop = run_to_next_stop();
    registers.eflags &= ~kTrapFlag;
    if (stop.is_step() && after_step) after_step();
  } while (stop.is_step() && may_repeat && registers.rip == address);
  if (stop.kind == Stop::Kind::Call) registers.r11 &= ~kTrapFlag;
  return stop;
}

}  // namespace mvee
