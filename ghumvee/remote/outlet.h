// The leader's end of one group's stream.
//
// To IP-MON the nodes are one more reader of the log. A pump copies what IP-MON has published into
// the stream, a batch at a time, and the reader's cursor moves when every node has acknowledged the
// mark behind it. GHUMVEE adds its own events to the stream directly, after any that are in the
// log.
#pragma once

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/cluster.h"

namespace mvee::remote {

class Outlet : public std::enable_shared_from_this<Outlet> {
 public:
  Outlet(Cluster& cluster, uint64_t stream, std::shared_ptr<Group> group);

  [[nodiscard]] uint64_t stream() const { return stream_; }
  [[nodiscard]] bool serves(const Group& group) const { return group_.get() == &group; }
  void join(Thread& thread);
  // The stream ends with its last thread.
  void leave(Thread& thread);
  void start_pump();

  // For the token's owner. An event stays here until something below sends it.
  void tell(const Thread& thread, Event event);
  void flush();
  // Returns once every node has agreed with all of the stream.
  void await_agreement(Thread& thread);
  // Waits only if the nodes are far behind.
  void keep_pace(Thread& thread);
  int64_t run_blocking(Thread& thread, uint64_t number, const syscalls::Arguments& args);
  void end_process(uint64_t process);

  void ignore_verdicts();
  std::optional<std::string> rewind(Thread& thread, uint64_t checkpoint);
  void reassign(std::vector<Role> roles);

  // For the links' readers.
  void acknowledge(size_t node, uint64_t ticket);
  void condemn(size_t node, Verdict verdict);
  void note_rewound(size_t node, const std::string& obstacle);

 private:
  struct Member {
    Thread* thread = nullptr;
    bool is_waiting = false;
    bool is_blocked = false;  // in a call, where it runs no errand
  };
  struct Pending {
    uint64_t ticket;
    uint64_t position;  // in the log
  };

  void pump();
  template <class Condition>
  void await(Thread& thread, Condition is_over);
  void raise_verdict();

  // These need the lock.
  void ship();
  uint64_t mark();
  void move_reader(uint64_t position);
  void accept_verdict(size_t node, Verdict verdict);
  void alert();
  void wake_waiters();
  void look_for_stall();

  Cluster& cluster_;
  const uint64_t stream_;
  const std::shared_ptr<Group> group_;
  replication::GroupBlock& block_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<uint64_t> marked_;

  std::mutex send_mutex_;  // taken before the other, and held while a link may block
  Bytes sending_;

  std::mutex mutex_;  // guards the members below
  std::map<replication::Seat, Member> members_;
  bool has_pump_ = false;
  Bytes frames_;
  uint64_t shipped_;
  uint64_t agreed_;
  uint64_t last_ticket_ = 0;
  uint64_t paced_ticket_ = 0;
  size_t unpaced_ = 0;  // bytes since that
  std::deque<Pending> pending_;
  std::vector<uint64_t> acknowledged_;  // by each node
  Clock::time_point last_progress_;
  std::optional<std::pair<size_t, Verdict>> verdict_;
  bool is_settled_ = false;
  bool is_rewinding_ = false;
  std::vector<std::optional<std::string>> obstacles_;  // each node's answer to a Rewind
};

}  // namespace mvee::remote
