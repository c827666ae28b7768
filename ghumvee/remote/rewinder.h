// A remote follower's checkpoints. The leader's monitor says when one is taken, which are kept and
// which a rollback returns to; the descriptors are its business alone.
#pragma once

#include "ghumvee/recovery/crew.h"
#include "ghumvee/recovery/snapshot.h"
#include "ghumvee/remote/messages.h"

namespace mvee::remote {

class Session;

// Of one process.
class Rewinder {
 public:
  // A checkpoint that cannot be taken is only missed at a rollback.
  void take_checkpoint(Thread& thread, const std::vector<uint64_t>& kept);
  void drop_all(Thread& thread);
  void thread_ended(Thread& thread);

  // An errand, after which the thread comes to park().
  static void recall(Thread& thread);
  // Precondition: the task is stopped. Returns once the thread is back at a checkpoint. The first
  // of the parked threads does the work.
  void park(Session& session, Thread& thread);
  [[nodiscard]] bool owes_answer() const { return owes_answer_; }

 private:
  struct Saved {
    uint64_t id = 0;
    std::map<pid_t, std::shared_ptr<const ThreadImage>> crew;
    std::optional<Snapshot> snapshot;
    uint64_t forks = 0;
    SignalActions actions;
    replication::Allocator code_room;
    replication::Allocator mapped_room;
    replication::PrivateMemory private_memory;
    std::vector<uint64_t> epoll_data;
  };
  // Null if the thread must exit.
  using Destiny = std::shared_ptr<const ThreadImage>;

  void drop_unless(Thread& thread, const std::function<bool(const Saved&)>& is_kept, bool waits);
  [[nodiscard]] bool is_in_charge(const Thread& thread) const;
  void restore(Thread& thread, uint64_t id);
  void reassign(Session& session, Thread& thread, const std::vector<Role>& roles);

  std::list<Saved> saved_;  // oldest first
  std::list<Saved> dropped_;
  std::string setback_ = "it has no such checkpoint";
  std::vector<Thread*> parked_;
  std::map<const Thread*, Destiny> destinies_;
  uint64_t freezes_ = 0;
  bool owes_answer_ = false;
};

}  // namespace mvee::remote
