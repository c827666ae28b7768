// Decides what follows a divergence, and takes the checkpoints that a rollback needs.
#pragma once

#include "ghumvee/debug/reporter.h"
#include "ghumvee/recovery/location.h"
#include "ghumvee/recovery/restarts.h"

namespace mvee {

class Keeper;

class Supervisor : public Reporter {
 public:
  Supervisor(const Settings& settings, const std::optional<std::string>& report_path,
             const DebugOptions& debug, RecoveryOptions options);

  Restarts& restarts() { return restarts_; }
  // Once every process has ended. True if the run is ready for the program to start again.
  bool prepare_restart(Run& run);
  // For the end of the run.
  void report_unreached_location();

  [[nodiscard]] bool recovers() const override { return options_.rolls_back(); }
  void recover(Thread& thread, const std::optional<Divergence>& divergence) override;
  void diverged(Thread& thread, const Divergence& divergence) override;

  void call_agreed(Thread& thread) override;
  void call_finished(Thread& thread) override;
  void private_call(Thread& thread, unsigned variant, int64_t result) override;
  void signal_delivered(Thread& thread, const siginfo_t& signal) override;
  void thread_started(Thread& thread, const Thread* parent) override;
  void thread_ended(Thread& thread) override;
  void program_loaded(Thread& thread) override;
  void code_mapped(Thread& thread, const CodeMapping& mapping) override;
  bool claim_faults(Thread& thread) override;

 private:
  [[nodiscard]] bool keeps_books(const Thread& thread) const;
  [[nodiscard]] uint64_t period() const { return options_.checkpoint_every.value_or(1); }
  std::shared_ptr<Keeper> find_keeper(const Thread& thread);
  std::shared_ptr<Keeper> keeper_of(const Thread& thread);
  void open_books(Thread& thread);
  void plan_injection(Thread& thread) const;
  // Returns in how many passes the next is due.
  uint64_t take_checkpoint(Thread& thread, Keeper& keeper, bool repeats_pass);
  void drop_outdated_checkpoints(Thread& thread, Keeper& keeper) const;
  [[nodiscard]] bool is_restart_planned() const;
  bool roll_back(Thread& thread, Keeper& keeper, const Divergence& divergence);
  void end_worker(Thread& thread, Keeper& keeper, const Divergence& divergence);
  void tell_sparingly(Thread& thread, Keeper& keeper, const Divergence& divergence);
  [[nodiscard]] Recovery begin_recovery(const char* action, const Thread& thread,
                                        const Divergence& divergence) const;
  void record(Recovery recovery, uint64_t RecoveryNotes::*count, bool was_told);

  const RecoveryOptions options_;
  const Clock::time_point start_ = Clock::now();
  Restarts restarts_;
  std::optional<CheckpointLocation> location_;
  std::atomic<bool> is_location_reached_ = false;
  std::atomic<uint64_t> rollbacks_since_start_ = 0;

  std::mutex state_mutex_;  // guards the members below
  std::map<const Process*, std::shared_ptr<Keeper>> keepers_;
  std::vector<Recovery> awaiting_restart_;
  uint64_t told_ = 0;
  Clock::time_point last_told_;
};

}  // namespace mvee
