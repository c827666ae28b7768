// Stops and injected calls. Signals are in task_signals.cc, and what depends on the instruction
// set in its own folder.
#include "ghumvee/tracee/task.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstring>
#include <iterator>
#include <sstream>

#include "ghumvee/base/error.h"
#include "ipmon/image.h"
#include "replication/results.h"

namespace mvee {

Task::Task(Tracer& tracer, pid_t tid, loader::Runtime runtime)
    : tracer_(&tracer), mailbox_(tracer.mailbox(tid)), runtime_(runtime), stub_(runtime) {
  if (death()) tracer.forget(*mailbox_);
  if (mailbox_->stops.empty()) tracer.expect(tid, false);
}

// The last reference to a dead task may be dropped by any tracer.
Task::~Task() {
  if (death()) return;
  mailbox_->reader = nullptr;
  tracer_->forget(*mailbox_);
}

int Task::seize(pid_t tid) {
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACECLONE;
  return ptrace(PTRACE_SEIZE, tid, nullptr, kOptions) == 0 ? 0 : errno;
}

bool Task::is_dying() const {
  constexpr unsigned kExiting = 0x4 | 0x400;  // PF_EXITING, PF_SIGNALED
  const std::string status = read_file(fmt::format("/proc/{0}/task/{0}/stat", tid()));
  const size_t name_end = status.rfind(')');
  if (death() || name_end == std::string::npos) return true;
  std::istringstream text(status.substr(name_end + 1));
  const std::vector<std::string> fields{std::istream_iterator<std::string>(text), {}};
  constexpr size_t kFlags = 6;
  constexpr size_t kPending = 28;
  return fields.size() <= kPending || (std::stoull(fields[kFlags]) & kExiting) != 0 ||
         (std::stoull(fields[kPending]) & signal_bit(SIGKILL)) != 0;
}

long Task::request(int operation, uint64_t address, uint64_t data) const {
  if (death()) throw TaskGone{};
  errno = 0;
  const long result = ptrace(static_cast<__ptrace_request>(operation), tid(), address, data);
  if (errno == ESRCH) throw TaskGone{};
  if (errno != 0) throw Failure("ptrace failed: " + error_text(errno));
  return result;
}

bool Task::is_untouched() const {
  return in_kernel_ && std::memcmp(&*in_kernel_, &registers, sizeof registers) == 0;
}

void Task::restart(int operation, int signal) {
  state_ = State::Running;
  in_kernel_.reset();
  request(operation, 0, signal);
  tracer_->expect(tid(), ipmon_block == 0);
}

std::optional<Stop> Task::next_stop(Registers& current) {
  if (death()) throw TaskGone{};
  while (!mailbox_->stops.empty()) {
    const int status = mailbox_->stops.front();
    mailbox_->stops.pop_front();
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
      restart(PTRACE_LISTEN);
      if (on_job_stop) on_job_stop(signal);
      continue;
    }
    state_ = event == PTRACE_EVENT_SECCOMP ? State::AtCallEntry : State::Elsewhere;
    current = get_registers();
    switch (event) {
      case PTRACE_EVENT_SECCOMP:
        return Stop{Stop::Kind::Call};
      case PTRACE_EVENT_EXEC:
        return Stop{Stop::Kind::Exec};
      case PTRACE_EVENT_STOP:
        settle_interrupted_call(current);
        return Stop{Stop::Kind::Interrupt};
      case 0:
        break;
      default: {
        unsigned long child = 0;
        request(PTRACE_GETEVENTMSG, 0, reinterpret_cast<uint64_t>(&child));
        child_ = static_cast<pid_t>(child);
        return Stop{Stop::Kind::Child};
      }
    }
    if (signal == (SIGTRAP | 0x80)) return stop_at_exit(current);
    Stop stop{Stop::Kind::Fault};
    request(PTRACE_GETSIGINFO, 0, reinterpret_cast<uint64_t>(&stop.signal));
    if (is_fault(stop.signal, current)) return stop;
    take_asynchronous(stop.signal, current);
  }
  return std::nullopt;
}

Stop Task::await_stop(Registers& current) {
  for (;;) {
    check_recalled();
    if (const std::optional<Stop> stop = next_stop(current)) return *stop;
    for (const auto& peer : peers_) {
      if (peer->death()) throw TaskGone{};
      peer->listen();
    }
    listen();
    tracer_->wait();
  }
}

std::optional<Stop> Task::poll() {
  if (put_back_) return std::exchange(put_back_, std::nullopt);
  const std::optional<Stop> stop = next_stop(registers);
  if (stop) in_kernel_ = registers;
  return stop;
}

Stop Task::wait() {
  const std::optional<Stop> stop = poll();
  return stop ? *stop : await_stop(registers);
}

Stop Task::halt() {
  for (;;) {
    if (const std::optional<Stop> stop = poll()) return *stop;
    // Any stop on the way, even one that poll() deals with, uses the request up.
    request(PTRACE_INTERRUPT);
    listen();
    while (mailbox_->stops.empty() && !death()) tracer_->wait();
  }
}

void Task::resume_after(const Stop& stop) {
  if (stop.kind != Stop::Kind::Interrupt) return put_back(stop);
  if (registers.in_call() && replication::is_restart(registers.result())) {
    const bool is_in_gate = registers.pc() == runtime_.ipmon() + ipmon::header().gate_return;
    registers.rewind_call();
    // A signal may have been held meanwhile.
    if (is_in_gate) registers.pc() = runtime_.ipmon() + ipmon::header().gate_check;
  }
  resume();
}

void Task::start_over() {
  is_recalled_ = stepping_ = awaiting_carrier_ = hid_interruption_ = false;
  put_back_.reset();
  if (is_stopped() || halt().kind != Stop::Kind::Interrupt || registers.in_call()) return;
  // The request to stop may have overtaken a fault.
  try {
    collect_signals();
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the fault is dropped
  }
}

void Task::freeze() {
  if (death() || is_stopped() || !mailbox_->stops.empty()) return;
  if (ptrace(PTRACE_INTERRUPT, tid(), nullptr, nullptr) != 0) return;
  was_disturbed_ = true;
  siginfo_t event{};
  // The main thread of a dying process reports nothing until the others have been reaped.
  for (unsigned looks = 1; event.si_pid == 0 && (looks % 1024 != 0 || !is_dying()); ++looks) {
    if (waitid(P_PID, tid(), &event, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0) return;
    sched_yield();
  }
}

void Task::resume() {
  if (state_ == State::AtCallExit) collect_signals();
  Registers values = registers;
  values.leave_call();
  // A call that has not run, or that the kernel would restart, must be left.
  if (state_ == State::AtCallEntry || !is_untouched() || replication::is_restart(values.result()))
    set_registers(values);
  restart(PTRACE_CONT);
}

Stop Task::run_to_next_stop() {
  for (resume();; proceed()) {
    if (const Stop stop = wait(); stop.kind != Stop::Kind::Interrupt) return stop;
  }
}

Stop Task::step() {
  stepping_ = true;
  restart(PTRACE_SINGLESTEP);
  const Stop stop = wait();
  stepping_ = false;
  return stop;
}

void Task::await_report(Registers& current) {
  for (;;) {
    const Stop stop = await_stop(current);
    if (stop.kind == Stop::Kind::Exec) return;
    if (stop.kind == Stop::Kind::Call && current.pc() == stub_.report_return()) return;
    if (stop.kind == Stop::Kind::Fault) throw Failure("a variant has damaged the monitor's stub");
    proceed();
  }
}

void Task::collect_signals() {
  Registers values = registers;
  values.leave_call();
  values.pc() = stub_.report();
  set_registers(values);
  proceed();
  await_report(values);
}

void Task::start_call(uint64_t number, const syscalls::Arguments& args) {
  if (state_ != State::AtCallEntry) collect_signals();
  Registers values = registers;
  values.set_call(number);
  values.set_arguments(args);
  values.pc() = stub_.call_return();
  enter_call(values);
}

int64_t Task::run_once(uint64_t number, const syscalls::Arguments& args, bool interruptible) {
  if (state_ != State::AtCallEntry) collect_signals();
  // A request to stop counts as a pending signal, so the kernel decides whether the call blocks.
  if (interruptible && !held_.empty()) request(PTRACE_INTERRUPT);
  start_call(number, args);
  Registers values;
  await_report(values);
  if (state_ == State::AtCallEntry) return static_cast<int64_t>(values.arguments()[0]);
  registers = values;
  return kExecuted;
}

int64_t Task::run_beside(std::span<const std::unique_ptr<Task>> peers, uint64_t number,
                         const syscalls::Arguments& args) {
  peers_ = peers;
  was_disturbed_ = false;
  try {
    const int64_t result = run(number, args);
    peers_ = {};
    return result;
  } catch (...) {
    peers_ = {};
    throw;
  }
}

int64_t Task::call(uint64_t number, const syscalls::Arguments& args) {
  for (;;) {
    const int64_t result = run(number, args, false);
    if (!replication::is_restart(result)) return result;
  }
}

void Task::use_stub_copy(std::optional<uint64_t> address) {
  stub_.base = address ? *address - STUB_BASE : runtime_.base;
}

void Task::patch(uint64_t address, std::span<const uint8_t> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const uint64_t at = replication::align_down(address + done, sizeof(uint64_t));
    const size_t skipped = address + done - at;
    const size_t size = std::min(sizeof(uint64_t) - skipped, bytes.size() - done);
    uint64_t word = size == sizeof word ? 0 : request(PTRACE_PEEKTEXT, at);
    std::memcpy(reinterpret_cast<uint8_t*>(&word) + skipped, &bytes[done], size);
    request(PTRACE_POKETEXT, at, word);
    done += size;
  }
}

void Task::park() {
  try {
    program_mask_ = signal_mask();
    uint64_t all = ~uint64_t{0};
    request(PTRACE_SETSIGMASK, sizeof all, reinterpret_cast<uint64_t>(&all));
    memory().put<uint32_t>(runtime_.park_lock(), getpid());
    Registers values = registers;
    values.leave_call();
    values.set_arguments({runtime_.park_lock(), FUTEX_LOCK_PI});
    values.pc() = runtime_.park();
    set_registers(values);
    restart(PTRACE_DETACH);
  } catch (const TaskGone&) {  // NOLINT(bugprone-empty-catch): seize_parked finds that too
  }
  mailbox_->reader = nullptr;
  tracer_->forget(*mailbox_);
}

void Task::seize_parked(Tracer& tracer) {
  const bool was_reaped = death().has_value();
  tracer_ = &tracer;
  mailbox_ = tracer.mailbox(tid());
  if (!was_reaped && seize(tid()) == 0) return;
  if (!was_reaped) kill(tid(), SIGKILL);
  tracer.forget(*mailbox_);
  mailbox_->death = SIGKILL;
}

void Task::unpark() {
  const Registers program = registers;
  halt();
  registers = program;
  apply_mask();
}

void Task::detach_stopped() {
  set_registers(registers);
  syscall(SYS_tkill, tid(), SIGSTOP);
  restart(PTRACE_DETACH);
  tracer_->forget(*mailbox_);
  mailbox_->death = SIGKILL;
}

}  // namespace mvee
