// A node's end of one group's stream.
//
// The entries of the leader's IP-MON go into the group's log, where either monitor of the node can
// take them. For an event of the leader's GHUMVEE the log gets only a marker, which sends the
// follower to GHUMVEE here too. The thread that the next entry names has the baton, and only it
// runs.
#pragma once

#include <deque>

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/dialect.h"
#include "ghumvee/remote/link.h"

namespace mvee::remote {

class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  // `end_process` kills the process of that id.
  Inbox(Link& link, const Dialect& dialect, uint64_t stream,
        std::function<void(uint64_t)> end_process)
      : link_(link), dialect_(dialect), stream_(stream), end_process_(std::move(end_process)) {}

  [[nodiscard]] uint64_t stream() const { return stream_; }

  // For the link's reader. The first takes a Cue, a Batch, a Mark or an End.
  void add(Message message);
  void close();
  // Voids the stream so far. What comes from now on waits for thaw().
  void freeze();
  // To each thread. False if there is none.
  bool send_errand(void (*errand)(Thread&));

  // For the tracer.
  void join(Thread& thread, uint64_t process);
  void leave(Thread& thread);
  [[nodiscard]] bool has_seat(replication::Seat seat);
  // Nothing more will come, and nobody is left to read.
  [[nodiscard]] bool is_over();
  void start_watcher(const cpu_set_t& cores);
  [[nodiscard]] bool is_frozen();
  [[nodiscard]] uint64_t freezes();
  // Does nothing if there have been more freezes since. Precondition: no task of the group runs.
  void thaw(uint64_t freezes);

  // Nothing until the next event is this thread's, which is then woken. The event stays the next
  // one until consume().
  std::optional<Event> next(Thread& thread);
  void consume();
  void put_down_baton(const Thread& thread);
  // Set if the leader was stopped in the code that this thread now runs.
  std::optional<Request> halt_for(const Thread& thread);
  [[nodiscard]] bool has_later_events();
  // Moves what can be moved, and acknowledges what has been read.
  void pump();

 private:
  struct Member {
    Thread* thread = nullptr;
    uint64_t process = 0;
    bool is_idle = false;         // its fiber waits for an event
    bool is_passed_over = false;  // the leader's thread is at a request of its own
  };
  struct PlacedCue {
    uint64_t position;
    replication::Seat seat;
    Event event;
  };
  struct PlacedMark {
    uint64_t position;
    uint64_t last_call;  // where that ends
    uint64_t ticket;
  };

  [[nodiscard]] replication::GroupBlock& block() const { return *group_->block; }
  [[nodiscard]] replication::Reader& reader() const { return block().readers[0]; }
  void watch(const std::shared_ptr<Group>& group);

  // These need the lock.
  void advance();
  // Each is false if the follower must first come to `obstacle_`.
  bool place(Batch& batch);
  bool place(Cue& cue);
  bool place(const Mark& mark);
  bool place(const End& end);
  bool passes_over(const Cue& cue);
  bool has_come_to(uint64_t position);
  replication::Entry* append(const replication::Entry& header);
  void acknowledge();
  void pass_baton(const Thread* caller);
  [[nodiscard]] Event event_in_log(uint64_t position) const;

  Link& link_;
  const Dialect& dialect_;
  const uint64_t stream_;
  const std::function<void(uint64_t)> end_process_;

  std::mutex mutex_;
  std::shared_ptr<Group> group_;  // while it has members
  std::map<replication::Seat, Member> members_;
  std::deque<std::pair<Message, size_t>> backlog_;  // each with its weight
  size_t backlog_weight_ = 0;
  size_t batch_offset_ = 0;  // in the first of the backlog
  std::deque<PlacedCue> cues_;
  std::deque<PlacedMark> marks_;
  uint64_t head_ = 0;
  uint64_t last_call_ = 0;
  uint64_t obstacle_ = UINT64_MAX;
  uint64_t taken_end_ = 0;  // of the event that next() has given
  bool is_ending_ = false;
  uint64_t freezes_ = 0;
  bool is_frozen_ = false;
  bool is_closed_ = false;
  bool has_had_members_ = false;
  bool has_watcher_ = false;
};

}  // namespace mvee::remote
