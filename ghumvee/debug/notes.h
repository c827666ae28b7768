// What a run has to report besides its outcome.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ghumvee/debug/finding.h"

namespace mvee {

struct Recovery {
  std::string action;  // rollback, restart or end-worker
  pid_t pid = 0;
  double time = 0;  // in seconds, since mvee started
  double seconds = 0;
  bool injected = false;
  std::string reason;          // why it was not a rollback to the newest checkpoint
  std::optional<double> lost;  // the checkpoint's age
  unsigned closed = 0;         // descriptors
  std::optional<size_t> finding;
};

struct RecoveryNotes {
  uint64_t checkpoints = 0;
  uint64_t rollbacks = 0;
  uint64_t restarts = 0;
  uint64_t workers_ended = 0;
  std::deque<Recovery> latest;
};

// Each part stops growing at a limit.
struct Notes {
  std::vector<Gap> gaps;
  std::vector<Finding> findings;
  uint64_t omitted_findings = 0;
  std::map<std::string, uint64_t> refused;
  Lines errors;
  RecoveryNotes recovery;
};

}  // namespace mvee
