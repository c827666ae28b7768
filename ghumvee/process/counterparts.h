// The kernel keeps some of the leader's words to hand them back later: a sigval, a handler's
// address. Where a follower's word cannot be computed from the leader's, it is remembered here.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <mutex>
#include <optional>

#include "replication/policy.h"

namespace mvee {

class Thread;

class Counterparts {
 public:
  // For a call on which the variants agree.
  void remember(const Thread& thread);
  // What `variant` has for the leader's `word`.
  [[nodiscard]] uint64_t of(const Thread& thread, uint64_t word, unsigned variant) const;

 private:
  using Words = std::array<uint64_t, replication::kMaxVariants>;
  using Table = std::map<std::pair<uint64_t, pid_t>, Words>;  // by the leader's word and pid

  mutable std::mutex mutex_;
  Table recent_, older_;
};

}  // namespace mvee
