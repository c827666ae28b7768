// The parts of Task that depend on how arm64 shows registers and restarts calls.
//
// This kernel rewinds an interrupted call before the tracer sees the signal. That loses the restart
// code, and restores a first argument which the tracer cannot set. So each call also stops at its
// exit, where the kernel is made to forget it, and run() makes it again if the program is not to
// notice. At that stop x7 can be neither read nor written, so the program never goes on from there.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "ghumvee/base/error.h"
#include "ghumvee/tracee/task.h"
#include "replication/results.h"

namespace mvee {
namespace {

// What a rollback must restore besides the general registers.
struct OtherRegisters {
  user_fpsimd_struct vectors;
  uint64_t thread_pointer;
};

}  // namespace

void Task::transfer(int operation, int set, const void* data, size_t size) const {
  iovec buffer{const_cast<void*>(data), size};
  request(operation, set, reinterpret_cast<uint64_t>(&buffer));
}

Registers Task::get_registers() {
  Registers values{};
  iovec buffer{static_cast<user_regs_struct*>(&values), sizeof(user_regs_struct)};
  request(PTRACE_GETREGSET, NT_PRSTATUS, reinterpret_cast<uint64_t>(&buffer));
  if (buffer.iov_len != sizeof(user_regs_struct)) values.pstate = Registers::kMode32;
  values.first_argument = values.regs[0];
  if (state_ == State::AtCallEntry) values.set_call(values.regs[Registers::kCallRegister]);
  return values;
}

void Task::set_registers(const Registers& values) {
  in_kernel_.reset();
  running_call_.reset();
  transfer(PTRACE_SETREGSET, NT_PRSTATUS, static_cast<const user_regs_struct*>(&values),
           sizeof(user_regs_struct));
  if (state_ != State::AtCallEntry) return;
  const auto number = static_cast<int>(values.call);
  transfer(PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

std::vector<uint8_t> Task::vector_registers() {
  std::vector<uint8_t> state(sizeof(OtherRegisters));
  transfer(PTRACE_GETREGSET, NT_PRFPREG, state.data(), sizeof(user_fpsimd_struct));
  transfer(PTRACE_GETREGSET, NT_ARM_TLS, &state[offsetof(OtherRegisters, thread_pointer)],
           sizeof(uint64_t));
  return state;
}

void Task::set_vector_registers(std::span<const uint8_t> state) {
  transfer(PTRACE_SETREGSET, NT_PRFPREG, state.data(), sizeof(user_fpsimd_struct));
  transfer(PTRACE_SETREGSET, NT_ARM_TLS, &state[offsetof(OtherRegisters, thread_pointer)],
           sizeof(uint64_t));
}

void Task::set_debug_register(unsigned index, uint64_t /*value*/) { debug_register(index); }

uint64_t Task::debug_register(unsigned /*index*/) {
  throw Failure("mvee does not use the debug registers of arm64");
}

void Task::proceed(int signal) { restart(running_call_ ? PTRACE_SYSCALL : PTRACE_CONT, signal); }

void Task::enter_call(const Registers& values) {
  set_registers(values);
  running_call_ = values.call;
  proceed();
}

// A request to stop ends the call, and is used up here.
Stop Task::stop_at_exit(Registers& current) {
  constexpr int kNone = -1;
  transfer(PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, &kNone, sizeof kNone);
  state_ = State::AtCallExit;
  current.set_call(std::exchange(running_call_, std::nullopt).value_or(Registers::kNoCall));
  return Stop{Stop::Kind::Interrupt};
}

int64_t Task::run(uint64_t number, const syscalls::Arguments& args, bool interruptible) {
  for (syscalls::Arguments present = args;;) {
    const int64_t result = run_once(number, present, interruptible);
    if (!held_.empty()) return result;
    if (result == replication::kRestartBlock) {
      number = SYS_restart_syscall;
    } else if (result == -EINTR && number != SYS_close && number != SYS_restart_syscall) {
      present = timeout_.shorten(number, present, memory(), below_stack(sizeof(timespec)));
    } else if (!replication::is_restart(result)) {
      return result;
    }
  }
}

int64_t Task::run_in_place() { return run(registers.call_number(), registers.arguments(), false); }

void Task::return_from_signal() {
  enter_call(registers);
  while (wait(), state_ != State::AtCallExit) proceed();
  request(PTRACE_INTERRUPT);
  proceed();
  wait();

  // As on x86-64, the task is still in the call if the frame was damaged.
  std::array<siginfo_t, 16> pending{};
  __ptrace_peeksiginfo_args first{.nr = pending.size()};
  request(PTRACE_PEEKSIGINFO, reinterpret_cast<uint64_t>(&first),
          reinterpret_cast<uint64_t>(pending.data()));
  for (const siginfo_t& signal : pending) {
    if (signal.si_signo == SIGSEGV && signal.si_code > 0) registers.set_call(SYS_rt_sigreturn);
  }
}

void Task::settle_interrupted_call(Registers& /*current*/) {}

Stop Task::run_instruction(const Breakpoint& /*start*/, const std::function<void()>& after_step) {
  // The end of a call, even of one that is skipped, would count as the step.
  if (state_ != State::Elsewhere) {
    if (state_ == State::AtCallExit) collect_signals();
    request(PTRACE_INTERRUPT);
    resume();
    wait();
  }
  set_registers(registers);
  Stop stop = step();
  while (stop.kind == Stop::Kind::Interrupt) stop = step();
  if (stop.is_step() && after_step) after_step();
  return stop;
}

}  // namespace mvee
