// The monitors on other hosts, as this one sees them. ghumvee/remote/ implements both classes.
// Each method is called in the fiber of the thread that it names, and may wait and throw.
#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "ghumvee/base/descriptor.h"
#include "loader/plan/stack.h"
#include "syscalls/table/row.h"

namespace mvee {

class Thread;

// The nodes that host followers of this monitor's leader. The thread has its token, unless a
// method says otherwise.
class Nodes {
 public:
  enum class Words : uint8_t { StandIns, Signals, Cookies };

  virtual ~Nodes() = default;

  // The local variants agree. Sets Arrival::is_unmatched, and returns once the leader may act.
  // `tolerated` is as for comparison.
  virtual void arrived(Thread& thread, unsigned tolerated = 0) = 0;
  // Returns once the remote followers have agreed with everything so far.
  virtual void settle(Thread& thread) = 0;
  // True if they could not follow the call, which has then been refused.
  virtual bool refuses(Thread& thread) = 0;
  // In place of Task::run_beside, and without the token.
  virtual int64_t run_blocking(Thread& thread, uint64_t number,
                               const syscalls::Arguments& args) = 0;
  // The kernel has filled the call's outputs.
  virtual void filled(Thread& thread, int64_t result) = 0;
  virtual void finished(Thread& thread, int64_t result, bool was_run) = 0;
  // The thread is about to run, perhaps in the handler of `signal`.
  virtual void resuming(Thread& thread, const siginfo_t* signal,
                        std::optional<uint64_t> waiting_mask) = 0;

  // What a handler does in each variant, beyond the row.
  virtual void stored(Thread& thread, unsigned argument, uint32_t value) = 0;
  virtual void listed(Thread& thread, bool is_auxiliary, std::string_view text, uint64_t position,
                      uint64_t size) = 0;
  virtual void sent_stand_in(Thread& thread, size_t index, uint64_t word) = 0;
  virtual void received_pointers(Thread& thread, Words words, int64_t result) = 0;
  virtual void trapped_pause(Thread& thread, uint64_t site, bool is_set) = 0;

  virtual void attached_ipmon(Thread& thread) = 0;
  // Whether a follower runs other code than the leader, and whether for another instruction set.
  [[nodiscard]] virtual bool has_other_builds() const = 0;
  [[nodiscard]] virtual bool has_foreign_builds() const = 0;

  // Before the child's fiber has run.
  virtual void cloned(Thread& parent, Thread& child, int pidfd) = 0;
  virtual void executed(Thread& thread, const Descriptor& file) = 0;
  virtual void loaded(Thread& thread, const loader::StartInfo& info) = 0;
  virtual void exiting(Thread& thread, bool is_whole_process, uint64_t status) = 0;
  // The last three need no token.
  virtual void process_ending(Thread& thread, bool shares_memory) = 0;
  virtual void thread_ended(Thread& thread) = 0;
  // From now until a rollback, what the nodes have found is of no more interest.
  virtual void diverged(Thread& thread) = 0;

  // The last of `kept` is the new one.
  virtual void checkpointed(Thread& thread, const std::vector<uint64_t>& kept) = 0;
  // Once no local task of the process runs. Returns what keeps a node from following.
  virtual std::optional<std::string> rewind(Thread& thread, uint64_t checkpoint) = 0;
  // Which thread goes on as which, by its id at the checkpoint.
  virtual void reassigned(Thread& thread, const std::map<pid_t, Thread*>& roles) = 0;
};

// On a node: the host of the leader. The one variant here is number 0, but it only follows.
class Origin {
 public:
  virtual ~Origin() = default;

  [[nodiscard]] virtual const replication::AddressMap& leader_map() const = 0;
  // In place of the rendezvous. Ends only by an exception.
  virtual void follow(Thread& thread) = 0;
  // Makes what this kernel has passed to a new program fit the leader's.
  virtual loader::Places adopt_start(Thread& thread, loader::StartInfo& info) = 0;
  virtual void attached_ipmon(Thread& thread) = 0;
};

}  // namespace mvee
