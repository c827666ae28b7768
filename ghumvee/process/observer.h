// What the monitor tells those who explain and log a run. Every method is called in the fiber of
// the thread that it names, so several can run at once. Unless it says otherwise, all variants of
// that thread are stopped.
#pragma once

#include <csignal>
#include <string>

#include "ghumvee/process/divergence.h"

namespace mvee {

class Group;
class Thread;
struct CodeMapping;

// A weaker protection than was asked for.
struct Gap {
  std::string code;
  std::string path;
  std::string message;
};

class Observer {
 public:
  virtual ~Observer() = default;

  // The thread's group is killed when this returns. A task that has died is not stopped.
  virtual void diverged(Thread& thread, const Divergence& divergence) = 0;
  // True if `diverged` has let go of the thread's tasks, so that its process must not be killed.
  [[nodiscard]] virtual bool keeps_variants() const { return false; }
  // If set, a thread that has diverged goes to recover(), as does one that has been recalled. That
  // returns with all variants stopped and ready to go on, or ends the thread by an exception.
  [[nodiscard]] virtual bool recovers() const { return false; }
  virtual void recover(Thread& /*thread*/, const std::optional<Divergence>& /*divergence*/) {}
  // `announce` is set if it concerns the first program.
  virtual void gap(const Gap& gap, bool announce) = 0;
  // A call that mvee does not let through; `call` is null if its number has no row.
  virtual void refused(Thread& thread, uint64_t number, const syscalls::Call* call) = 0;
  // Something ends a process, or the whole run, that is not the program's doing.
  virtual void complain(const std::string& message) = 0;

  // The arrivals are filled in and agree. A call that ends the thread is never finished.
  virtual void call_agreed(Thread& /*thread*/) {}
  // Each task's registers hold its result.
  virtual void call_finished(Thread& /*thread*/) {}
  // Private memory: only this variant is stopped, and its registers hold the call.
  virtual void private_call(Thread& /*thread*/, unsigned /*variant*/, int64_t /*result*/) {}
  virtual void signal_delivered(Thread& /*thread*/, const siginfo_t& /*signal*/) {}
  // Before its first instruction. `parent` is null for the first process.
  virtual void thread_started(Thread& /*thread*/, const Thread* /*parent*/) {}
  // Its tasks are dead.
  virtual void thread_ended(Thread& /*thread*/) {}
  // Follows the code_mapped calls for the executable and its interpreter.
  virtual void program_loaded(Thread& /*thread*/) {}
  virtual void code_mapped(Thread& /*thread*/, const CodeMapping& /*mapping*/) {}

  // Only this variant is stopped, at a SIGTRAP. True means that the trap was the observer's own,
  // and that it has resumed the task or put another stop back.
  virtual bool claim_trap(Thread& /*thread*/, unsigned /*variant*/, const siginfo_t& /*signal*/) {
    return false;
  }
  // As claim_trap, once all variants have arrived and the leader has faulted.
  virtual bool claim_faults(Thread& /*thread*/) { return false; }
  // A bit for each argument of the agreed call whose bytes may differ.
  virtual unsigned tolerated_arguments(Thread& /*thread*/) { return 0; }
  // An atomic instruction that no agent sees, at the address that the linker gave it.
  virtual void unordered_atomic(Thread& /*thread*/, const CodeMapping& /*mapping*/,
                                uint64_t /*address*/, bool /*runs_in_parallel*/) {}

  // If set, every entry that IP-MON writes comes to log_entry, in order, with its time. No task
  // need be stopped, and the entry is a copy of memory that the variants can write.
  [[nodiscard]] virtual bool reads_log() const { return false; }
  virtual void log_entry(const Group& /*group*/, pid_t /*tid*/, const replication::Entry& /*entry*/,
                         std::span<const uint8_t> /*payload*/) {}
};

}  // namespace mvee
