// The checkpoints of one address space, and which of them a rollback returns to. Only the process's
// tracer uses this.
#pragma once

#include "ghumvee/recovery/crew.h"
#include "ghumvee/recovery/descriptors.h"
#include "ghumvee/recovery/snapshot.h"

namespace mvee {

struct Checkpoint;

void restore_actions(Thread& thread, const SignalActions& actions);

class Keeper {
 public:
  struct Rollback {
    Clock::duration age{};
    unsigned closed = 0;  // descriptors
  };

  explicit Keeper(const AddressSpace* own);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  [[nodiscard]] bool has_checkpoint() const { return !checkpoints_.empty(); }
  // At a rendezvous. Throws Unusable.
  void take_checkpoint(Thread& thread, bool repeats_pass);
  // Returns once their processes are dead.
  void drop_all(Thread& thread);

  // After Crew::recall. Gives up the newest checkpoints if this divergence is one too many.
  void judge(Thread& thread, bool is_injected);
  // Nothing if no checkpoint is of any use.
  std::optional<Rollback> roll_back(Thread& thread);

  // A rollback would undo what the handler has done, so the signal is sent once more.
  void note_signal(const Thread& thread, const siginfo_t& signal);

  const AddressSpace* const space;
  Crew crew;
  std::string setback;           // why there is no newer checkpoint, if there could be one
  bool is_forked = false;        // and has executed no program since
  bool is_worker = false;        // forked by a process that had a checkpoint
  bool forks_elsewhere = false;  // into another pid namespace
  uint64_t passes_to_skip = 0;
  // The finding of a divergence that has been told, while no recovery from it is settled.
  std::optional<std::optional<size_t>> told;

 private:
  void drop(size_t index);
  void bury_dropped(Thread& thread, bool waits);
  void thin_out();
  unsigned restore(Thread& thread, Checkpoint& checkpoint);
  void repeat_signals(const Thread& thread, uint64_t round);

  std::vector<std::unique_ptr<Checkpoint>> checkpoints_;  // oldest first
  std::list<Snapshot> dropped_;
  // From a rollback until the program has served a client again.
  std::optional<uint64_t> served_at_rollback_;
  unsigned strikes_ = 0;
  std::map<int, uint64_t> signal_rounds_;
  uint64_t repeated_signals_ = 0;
};

}  // namespace mvee
