// Holding a signal back, and delivering it later at a place of the monitor's choosing.
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "ghumvee/tracee/task.h"
#include "ipmon/thread_block.h"

namespace mvee {
namespace {

// A tracer can only inject a signal in place of another, so it sends this one first.
constexpr int kCarrier = SIGSTKFLT;

// Blocking one of these would make the kernel drop the program's handler when it occurs.
constexpr uint64_t kFaults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                             signal_bit(SIGFPE) | signal_bit(SIGTRAP) | signal_bit(SIGSYS);

}  // namespace

bool Task::is_fault(const siginfo_t& signal, const Registers& current) const {
  if (awaiting_carrier_) return signal.si_signo == kCarrier;
  // A crash handler may send itself a copy of a fault's details.
  const bool sent = current.pc() == stub_.call_return();
  return (signal_bit(signal.si_signo) & kFaults) != 0 && signal.si_code > 0 && !sent;
}

void Task::take_asynchronous(siginfo_t& signal, Registers& current) {
  const SignalFate fate = signal_policy ? signal_policy(signal) : SignalFate::Drop;
  if (fate == SignalFate::Hold) hold(signal);
  was_disturbed_ |= fate == SignalFate::Drop;
  settle_interrupted_call(current);
  restart(stepping_ ? PTRACE_SINGLESTEP : PTRACE_CONT,
          fate == SignalFate::Pass ? signal.si_signo : 0);
}

void Task::hold(const siginfo_t& signal) {
  // Later signals stay in the kernel, which keeps their order and merges them as it should.
  program_mask_ = signal_mask();
  held_.push_back(signal);
  if (!awaiting_carrier_) apply_mask();
  set_attention(true);
}

uint64_t Task::signal_mask() {
  uint64_t mask = 0;
  if (program_mask_) return *program_mask_;
  request(PTRACE_GETSIGMASK, sizeof mask, reinterpret_cast<uint64_t>(&mask));
  return mask;
}

void Task::set_signal_mask(uint64_t mask) {
  program_mask_ = mask;
  apply_mask();
}

void Task::apply_mask() {
  uint64_t mask = signal_mask();
  if (held_.empty()) {
    program_mask_.reset();
  } else {
    mask |= ~kFaults;
  }
  request(PTRACE_SETSIGMASK, sizeof mask, reinterpret_cast<uint64_t>(&mask));
}

void Task::set_attention(bool value) {
  if (std::exchange(attention_, value) == value || ipmon_block == 0) return;
  memory().put<uint32_t>(ipmon_block + offsetof(ipmon::ThreadBlock, attention), value ? 1 : 0);
}

void Task::stop_for_signal() {
  program_mask_ = signal_mask();
  uint64_t mask = ~signal_bit(kCarrier);
  request(PTRACE_SETSIGMASK, sizeof mask, reinterpret_cast<uint64_t>(&mask));
  syscall(SYS_tkill, tid(), kCarrier);
  awaiting_carrier_ = true;
  Registers values = registers;
  values.leave_call();
  values.pc() = stub_.report();
  set_registers(values);
  do {
    proceed();
  } while (await_stop(values).kind != Stop::Kind::Fault);
  awaiting_carrier_ = false;
  set_attention(!held_.empty());
}

void Task::deliver(const siginfo_t& signal, std::optional<uint64_t> waiting_mask) {
  stop_for_signal();
  const uint64_t own_mask = signal_mask();
  uint64_t mask = waiting_mask.value_or(own_mask) & ~signal_bit(signal.si_signo);
  program_mask_.reset();
  request(PTRACE_SETSIGMASK, sizeof mask, reinterpret_cast<uint64_t>(&mask));
  request(PTRACE_SETSIGINFO, 0, reinterpret_cast<uint64_t>(&signal));
  set_registers(registers);
  if (mask == own_mask) return proceed(signal.si_signo);

  // Stepping stops at the handler's first instruction, where the frame can be given the mask that
  // must come back when the handler returns.
  restart(PTRACE_SINGLESTEP, signal.si_signo);
  const Stop stop = wait();
  if (stop.kind != Stop::Kind::Fault || stop.signal.si_signo != SIGTRAP) return put_back(stop);
  memory().put(registers.signal_context() + offsetof(ucontext_t, uc_sigmask), own_mask);
  proceed();
}

void Task::suffer(const siginfo_t& signal) {
  stop_for_signal();
  apply_mask();
  request(PTRACE_SETSIGINFO, 0, reinterpret_cast<uint64_t>(&signal));
  proceed(signal.si_signo);
  Registers values;
  await_report(values);
}

}  // namespace mvee
