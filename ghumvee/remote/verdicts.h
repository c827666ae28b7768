// A divergence that a node has found, from the stopped follower to the leader's finding.
#pragma once

#include "ghumvee/debug/finding.h"
#include "ghumvee/remote/cluster.h"

namespace mvee::remote {

// On the node. `expected` is what the leader did, if the follower has been compared with that.
struct Dispute {
  const Thread& thread;
  const Divergence& divergence;
  const std::optional<Arrival>& expected;
  unsigned variant;  // the follower's number in the run
  replication::AddressMap leader_map;
  bool has_copies;  // of the leader's files
};
Verdict explain_dispute(const Dispute& dispute, image::Symbolizer& symbolizer);
Verdict killed_verdict(unsigned variant);

// On the leader's host.
Verdict stall_verdict(unsigned variant, replication::Seat seat);
Verdict damaged_log_verdict();
// `ran_ahead` if the leader may have had an effect that the node has not agreed with.
Divergence divergence_from(const Verdict& verdict, const Cluster& cluster, size_t node,
                           bool ran_ahead);

}  // namespace mvee::remote
