// Decides what follows a divergence: a rollback, the end of a worker, a restart, or the end.
#pragma once

#include "ghumvee/recovery/checkpointer.h"
#include "ghumvee/recovery/restarts.h"

namespace mvee {

class Supervisor : public Checkpointer {
 public:
  Supervisor(const Settings& settings, const std::optional<std::string>& report_path,
             const DebugOptions& debug, const RecoveryOptions& options);

  Restarts& restarts() { return restarts_; }
  // Once every process has ended. True if the run is ready for the program to start again.
  bool prepare_restart(Run& run);

  void recover(Thread& thread, const std::optional<Divergence>& divergence) override;
  void diverged(Thread& thread, const Divergence& divergence) override;
  void signal_delivered(Thread& thread, const siginfo_t& signal) override;

 private:
  [[nodiscard]] bool is_stopping() const override { return restarts_.is_stopping(); }
  [[nodiscard]] bool is_restart_planned() const;
  bool roll_back(Thread& thread, Keeper& keeper, const Divergence& divergence);
  void end_worker(Thread& thread, Keeper& keeper, const Divergence& divergence);
  void tell_sparingly(Thread& thread, Keeper& keeper, const Divergence& divergence);
  [[nodiscard]] Recovery begin_recovery(const char* action, const Thread& thread,
                                        const Divergence& divergence) const;
  void record(Recovery recovery, uint64_t RecoveryNotes::*count, bool was_told);

  const Clock::time_point start_ = Clock::now();
  Restarts restarts_;
  std::atomic<uint64_t> rollbacks_since_start_ = 0;

  std::mutex state_mutex_;  // guards the members below
  std::vector<Recovery> awaiting_restart_;
  uint64_t told_ = 0;
  Clock::time_point last_told_;
};

}  // namespace mvee
