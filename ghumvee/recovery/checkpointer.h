// Follows the program's calls: keeps the ledger, takes the checkpoints that are due, and injects
// divergences. supervisor.h decides what follows one.
#pragma once

#include "ghumvee/debug/reporter.h"
#include "ghumvee/recovery/location.h"
#include "ghumvee/recovery/options.h"

namespace mvee {

class Keeper;

class Checkpointer : public Reporter {
 public:
  Checkpointer(const Settings& settings, const std::optional<std::string>& report_path,
               const DebugOptions& debug, RecoveryOptions options);

  // For the end of the run.
  void report_unreached_location();

  [[nodiscard]] bool recovers() const override { return options_.rolls_back(); }
  void call_agreed(Thread& thread) override;
  void call_finished(Thread& thread) override;
  void private_call(Thread& thread, unsigned variant, int64_t result) override;
  void signal_delivered(Thread& thread, const siginfo_t& signal) override;
  void thread_started(Thread& thread, const Thread* parent) override;
  void thread_ended(Thread& thread) override;
  void program_loaded(Thread& thread) override;
  void code_mapped(Thread& thread, const CodeMapping& mapping) override;
  bool claim_faults(Thread& thread) override;

 protected:
  // A program that has been asked to stop gets no injected divergence.
  [[nodiscard]] virtual bool is_stopping() const = 0;

  [[nodiscard]] const RecoveryOptions& options() const { return options_; }
  // The process's keeper. The first may give null; the second makes one for each address space.
  std::shared_ptr<Keeper> find_keeper(const Thread& thread);
  std::shared_ptr<Keeper> keeper_of(const Thread& thread);

 private:
  [[nodiscard]] bool keeps_books(const Thread& thread) const;
  [[nodiscard]] uint64_t period() const { return options_.checkpoint_every.value_or(1); }
  void open_books(Thread& thread);
  void plan_injection(Thread& thread) const;
  // Returns in how many passes the next is due.
  uint64_t take_checkpoint(Thread& thread, Keeper& keeper, bool repeats_pass);
  void drop_outdated_checkpoints(Thread& thread, Keeper& keeper) const;

  const RecoveryOptions options_;
  std::optional<CheckpointLocation> location_;
  std::atomic<bool> is_location_reached_ = false;
  std::mutex keepers_mutex_;
  std::map<const Process*, std::shared_ptr<Keeper>> keepers_;
};

}  // namespace mvee
