// One variant's memory at a checkpoint: a fork of it that never runs.
//
// A rollback copies from the fork into the living process, which so keeps its pid, its threads, its
// children and its locks, and leaves the fork as it was. The fork shares the process's table of
// descriptors, so that it keeps no connection open.
#pragma once

#include "ghumvee/process/thread.h"
#include "ghumvee/recovery/pages.h"

namespace mvee {

class Snapshot {
 public:
  // What may have happened since the snapshot, or since it was last restored.
  struct Changes {
    bool mappings = false;
    bool sharing = false;  // a page may be shared with another process than this fork
  };

  // These two throw Unusable. Precondition of restore(): every later snapshot is dead.
  Snapshot(Thread& thread, unsigned variant);
  void restore(Thread& thread, Changes changes);

  void kill();
  // After kill(). False if it is not dead yet, which needs `waits` to be false.
  bool bury(Thread& thread, bool waits);

 private:
  void survey(const Thread& thread);
  void restore_pages(Thread& thread, bool trusts_sharing, const OwnPages& present);
  void copy(Task& to, const Mapping& mapping, Range range, bool compares) const;

  unsigned variant_;
  bool is_programs_child_;
  uint64_t pid_ = 0;  // as the variant knows it
  std::unique_ptr<Task> fork_;
  // Filled in at the first rollback.
  std::vector<Mapping> mappings_;
  std::vector<Range> data_;
  OwnPages own_;
};

}  // namespace mvee
