// One traced thread of one variant. Only this folder calls ptrace.
//
// While the task is stopped, `registers` is what the program will go on with. Every call, the
// program's own included, is run by sending the task through the stub (loader/stub/), which
// traps again with the result. That costs one stop for each call, like a stop at the call's exit,
// but any signal that the call raised or unblocked is seen before the result is.
//
// Asynchronous signals never surface as stops: `signal_policy` says what becomes of each.
#pragma once

#include <csignal>
#include <deque>
#include <functional>
#include <optional>

#include "ghumvee/arch/registers.h"
#include "ghumvee/arch/trapped.h"
#include "ghumvee/tracee/memory.h"
#include "ghumvee/tracee/timeouts.h"
#include "ghumvee/tracee/tracer.h"
#include "loader/stub/stub.h"

namespace mvee {

// A tracee can die between any two requests.
struct TaskGone {};
// The task lives, but its fiber must give up what it was doing.
struct Recalled : TaskGone {};

struct Stop {
  enum class Kind : uint8_t {
    Call,  // at the entry of a call
    CallExit,
    Fault,  // a signal caused by the instruction that the task was running
    Child,  // inside a call that has made a new task
    Exec,
    Interrupt,  // asked for by halt(), or the end of a job-control stop; may be stale
  };
  Kind kind;
  siginfo_t signal{};

  [[nodiscard]] bool is_step() const {
    return kind == Kind::Fault && signal.si_signo == SIGTRAP && signal.si_code != kBreakpointCode;
  }
};

enum class SignalFate : uint8_t {
  Drop,
  Pass,  // the kernel acts on it now
  Hold,  // keep it in held_signals(), block the others, and cut short the call in progress
};

constexpr uint64_t signal_bit(int signal) { return uint64_t{1} << (signal - 1); }

class Task {
 public:
  // What run() returns when the call has replaced the program.
  static constexpr int64_t kExecuted = -4096;

  Task(Tracer& tracer, pid_t tid, loader::Runtime runtime);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  // Starts tracing. Returns an errno.
  static int seize(pid_t tid);

  [[nodiscard]] pid_t tid() const { return mailbox_->tid; }
  [[nodiscard]] Memory memory() const { return Memory(tid()); }
  [[nodiscard]] const loader::Runtime& runtime() const { return runtime_; }
  [[nodiscard]] std::optional<int> death() const { return mailbox_->death; }
  // Dead, killed or exiting, whether or not waitpid has said so yet.
  [[nodiscard]] bool is_dying() const;
  [[nodiscard]] bool is_stopped() const { return state_ != State::Running; }
  // The calling fiber is woken by this task's events from now on.
  void listen() { mailbox_->reader = tracer_->current(); }

  // Stops. Each of these fills `registers`.
  std::optional<Stop> poll();
  Stop wait();
  // Stops a running task where it stands. If another stop comes first, that is what it returns.
  Stop halt();
  // After halt(), and any calls since: goes on as if nothing had happened.
  void resume_after(const Stop& stop);
  // Makes sure that the task runs no instruction until the calling fiber next waits. Its own fiber
  // then sees a stale Interrupt.
  void freeze();
  // The next poll() gives this stop again.
  void put_back(const Stop& stop) { put_back_ = stop; }
  // From now until start_over(), the task's fiber gets Recalled where it would wait.
  void recall() { is_recalled_ = true; }
  void check_recalled() const {
    if (is_recalled_) throw Recalled{};
  }
  // Stops the task if it runs, and forgets why it has stopped.
  void start_over();
  // Goes on with `registers`; a call that it is stopped at is skipped.
  void resume();
  // Goes on as the kernel left it, with a signal if it is stopped for one.
  void proceed(int signal = 0);
  Stop step();
  // Gives the kernel `registers`, for the next step.
  void store_registers() { set_registers(registers); }
  // Like resume() and wait(), past any Interrupt.
  Stop run_to_next_stop();
  // Goes on with `registers` for one instruction, which begins with `start`.
  Stop run_instruction(const Breakpoint& start, const std::function<void()>& after_step = {});

  // Calls. `registers` stays as it is, unless the call executes a program.
  // The result is a restart code if the call would have blocked while a signal is held.
  int64_t run(uint64_t number, const syscalls::Arguments& args, bool interruptible = true);
  // For a call that may block for good. Throws TaskGone if one of `peers` dies meanwhile.
  int64_t run_beside(std::span<const std::unique_ptr<Task>> peers, uint64_t number,
                     const syscalls::Arguments& args);
  // Whether that call has met a dropped signal or a freeze(), and no signal that is held.
  [[nodiscard]] bool was_disturbed() const { return was_disturbed_ && held_.empty(); }
  // For the monitor's own purposes: never interrupted.
  int64_t call(uint64_t number, const syscalls::Arguments& args = {});
  // Cheaper than run(), for the call that it is stopped at, if that neither blocks nor signals.
  int64_t run_in_place();
  // For calls that do not return.
  void start_call(uint64_t number, const syscalls::Arguments& args);
  // Runs the rt_sigreturn that it is stopped at, which replaces `registers`.
  void return_from_signal();
  // Lets the kernel show any signal that is deliverable now.
  void collect_signals();
  // Room for an argument that must last while other threads run, beyond the stack's red zone.
  [[nodiscard]] uint64_t below_stack(uint64_t size) const { return below_stack(registers, size); }
  // The task that the last call made.
  [[nodiscard]] pid_t child() const { return child_; }
  // Until the stub is mapped, a copy of its instructions serves, at this address.
  void use_stub_copy(std::optional<uint64_t> address);

  // Signals.
  std::deque<siginfo_t>& held_signals() { return held_; }
  // While set, IP-MON sends this leader to GHUMVEE at its next call. Holding a signal sets it.
  void set_attention(bool value);
  [[nodiscard]] bool has_attention() const { return attention_; }
  uint64_t signal_mask();
  void set_signal_mask(uint64_t mask);
  // Resumes in the signal's handler, after Registers::settle_restart. `waiting_mask` is that of a
  // call such as ppoll.
  void deliver(const siginfo_t& signal, std::optional<uint64_t> waiting_mask = {});
  // Lets a signal without a handler act, and comes back if the task is still alive after that.
  void suffer(const siginfo_t& signal);

  // Writes regardless of page protection.
  void patch(uint64_t address, std::span<const uint8_t> bytes);
  // These two also work after freeze().
  Registers get_registers();
  std::vector<uint8_t> vector_registers();
  void set_vector_registers(std::span<const uint8_t> state);
  void set_debug_register(unsigned index, uint64_t value);
  uint64_t debug_register(unsigned index);

  // Changing tracers: park() in the old one, then the other two in the new one.
  void park();
  void seize_parked(Tracer& tracer);
  void unpark();
  // Leaves the task stopped and untraced, with `registers`.
  void detach_stopped();

  Registers registers{};
  uint64_t ipmon_block = 0;  // its ThreadBlock, if it has one
  std::function<SignalFate(siginfo_t&)> signal_policy;
  std::function<void(int signal)> on_job_stop;

 private:
  enum class State : uint8_t { Running, AtCallEntry, AtCallExit, Elsewhere };

  static uint64_t below_stack(const Registers& values, uint64_t size) {
    return replication::align_down(values.sp() - kRedZone - size, 16);
  }
  long request(int operation, uint64_t address = 0, uint64_t data = 0) const;
  void transfer(int operation, int set, const void* data, size_t size) const;
  [[nodiscard]] bool is_untouched() const;
  void set_registers(const Registers& values);
  void restart(int operation, int signal = 0);
  std::optional<Stop> next_stop(Registers& current);
  Stop stop_at_exit(Registers& current);
  void enter_call(const Registers& values);
  int64_t run_once(uint64_t number, const syscalls::Arguments& args, bool interruptible);
  Stop await_stop(Registers& current);
  bool is_fault(const siginfo_t& signal, const Registers& current) const;
  void take_asynchronous(siginfo_t& signal, Registers& current);
  void hold(const siginfo_t& signal);
  void settle_interrupted_call(Registers& current);
  void await_report(Registers& current);
  void stop_for_signal();
  void apply_mask();

  Tracer* tracer_;
  std::shared_ptr<Mailbox> mailbox_;
  loader::Runtime runtime_;
  loader::Runtime stub_;
  State state_ = State::Running;
  std::optional<Stop> put_back_;
  std::span<const std::unique_ptr<Task>> peers_;  // in run_beside()
  pid_t child_ = 0;
  std::deque<siginfo_t> held_;
  std::optional<uint64_t> program_mask_;  // while the real mask is ours
  bool awaiting_carrier_ = false;
  bool stepping_ = false;
  bool is_recalled_ = false;
  std::optional<Registers> in_kernel_;  // what the kernel has, if it can go on with that
  bool attention_ = false;
  bool hid_interruption_ = false;
  bool was_disturbed_ = false;
  std::optional<uint64_t> running_call_;  // that is to stop at its exit
  RestartedTimeout timeout_;
};

}  // namespace mvee
