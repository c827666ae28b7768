// What a remote follower does to its own process once the leader has done the same. Nothing else
// reaches the node's kernel: any other call only gets the leader's result.
#pragma once

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/messages.h"

namespace mvee::remote {

class Session;

// For the call at which the thread stands.
class OwnEffects {
 public:
  OwnEffects(Session& session, Thread& thread) : session_(session), thread_(thread) {}

  // True if the task has its result. Throws Divergence if it fares otherwise than the leader.
  bool repeat(int64_t result);
  // For a call that only this variant makes.
  void run_own_call();
  // It consumes the event.
  void execute_program(const Execution& execution);

  void take(const Child& child);
  void take(const Mapped& mapped);
  void take(const Stored& stored) const;
  void take(const Listing& listing) const;
  void take(const StandIn& stand_in) const;
  void take(const Pointers& pointers) const;

  [[nodiscard]] siginfo_t own_signal(siginfo_t signal) const;

 private:
  void map(int64_t result);
  void remap(int64_t result);
  // Runs the call's handler with other arguments.
  int64_t run_with(const syscalls::Arguments& args) const;  // NOLINT(modernize-use-nodiscard)
  void note_thread_state() const;
  [[nodiscard]] std::string own_lines(std::string_view lines) const;

  Session& session_;
  Thread& thread_;
  Descriptor mapped_file_;
};

}  // namespace mvee::remote
