// Threads that share writable memory: they have one run token and one log.
//
// A thread at a rendezvous holds the token, and the followers have read the whole log, so nothing
// else of the group runs in any variant. That is the only barrier that GHUMVEE needs, and since it
// takes no ptrace request, the threads of a group may belong to different tracers.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "ghumvee/base/shared_memory.h"
#include "ghumvee/process/run.h"
#include "replication/group_block.h"

namespace mvee {

struct Process;

struct LoggedEntry {
  uint64_t position = 0;
  replication::Entry header{};
  std::vector<uint8_t> payload;
};

class Group : public std::enable_shared_from_this<Group> {
 public:
  explicit Group(Run& run);

  // The first to join has the token. Later ones must acquire it.
  void join(Thread& thread);
  void leave(Thread& thread);
  [[nodiscard]] bool is_alive() const { return size_ != 0 && !killed_; }
  [[nodiscard]] bool has_others() const { return size_ > 1; }
  [[nodiscard]] bool has_other_processes() const { return process_count_ > 1; }
  // Sends SIGKILL to every process but `spared`.
  void kill(const Process* spared = nullptr);
  [[nodiscard]] bool is_killed() const { return killed_; }

  // For a thread whose variants are all stopped. acquire() returns once the thread has the token
  // and the followers have caught up.
  static void acquire(Thread& thread);
  void release(replication::Seat seat);
  // For seats whose tasks are dead in all variants.
  void vacate(const std::vector<replication::Seat>& seats);
  // Moves the thread's process into this group, and leaves it with the token. `remap` must put this
  // group's block in place of the old one. False if this group is merged into another first.
  bool absorb(Thread& thread, const std::function<void()>& remap);
  // This group has been merged into `successor`; its remaining members get `errand`.
  void forward_to(const std::shared_ptr<Group>& successor, void (*errand)(Thread&));
  // This group, or the one that it has been merged into.
  std::shared_ptr<Group> latest();

  // Tells followers that wait in IP-MON to trap as the leader has. Returns the entry's position.
  uint64_t announce_trap(replication::Seat seat);
  // All variants have met, so nothing in the log is left to read.
  void mark_read();
  [[nodiscard]] bool is_read() const;
  // What that follower would read next, if anything.
  [[nodiscard]] std::optional<LoggedEntry> unread_entry(unsigned variant) const;
  // A copy of what lies there, cut to a sane size.
  [[nodiscard]] LoggedEntry entry_at(uint64_t position) const;
  // IP-MON has asked GHUMVEE to look at the block.
  void answer_doorbell(Thread& caller);
  // Has the token's owner send the writes that its leader has deferred, if there are any.
  void send_left_writes();
  // Hands new entries to an observer that reads the log.
  void show_log();
  // The patrol's visit: ends the group if its block stays damaged.
  void check_block();

  void count(uint64_t number) { ++monitored_[number % monitored_.size()]; }
  // Adds the counts since the last time to the run's.
  void collect_counts();

  SharedMemory<replication::GroupBlock> block;

  std::atomic<bool> is_parallel = false;  // its token orders nothing, so no process can join

 private:
  void wake(replication::Seat seat);
  void pass_token_to(replication::Seat seat);
  void catch_up(Thread& thread);
  void watch(Tracer& tracer);
  void take_kept_token();
  [[nodiscard]] bool is_damaged() const;
  void ring_again();

  Run& run_;
  std::mutex mutex_;
  std::unordered_map<replication::Seat, Thread*> members_;
  struct Membership {
    std::vector<pid_t> pids;
    unsigned threads = 0;
  };
  std::map<const Process*, Membership> processes_;
  std::shared_ptr<Group> successor_;
  std::vector<std::weak_ptr<Group>> predecessors_;
  std::atomic<size_t> size_ = 0;
  std::atomic<size_t> process_count_ = 0;
  std::atomic<bool> killed_ = false;
  std::atomic<bool> watching_ = false;
  std::bitset<replication::kMaxSeats> ever_joined_;
  uint64_t checked_head_ = 0;
  unsigned damaged_looks_ = 0;
  std::mutex log_mutex_;
  uint64_t shown_ = 0;
  std::array<std::atomic<uint64_t>, replication::kCallNumbers> monitored_{};
};

}  // namespace mvee
