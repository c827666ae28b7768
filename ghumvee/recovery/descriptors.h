// The leader's descriptors at a checkpoint.
//
// No copy of them is kept, since a connection or a lock that the program lets go of must end then.
// Where a rollback finds a connection closed, or out of step with the restored memory, the program
// gets a socket whose peer has gone, and cleans up as after any client that hangs up.
#pragma once

#include "ghumvee/recovery/epoll_sets.h"
#include "ghumvee/recovery/wakeups.h"

namespace mvee {

class SavedDescriptors {
 public:
  // `previous` saves looking at the same descriptors again. Throws Unusable.
  SavedDescriptors(const Thread& thread, const SavedDescriptors* previous, bool is_forked);

  // Whether the call in progress, once it is over, has taken a connection, or has taken or added a
  // wake-up.
  [[nodiscard]] bool is_changed_by(const replication::Ledger::Caller& caller) const;

  // Returns how many it has closed. Throws Unusable.
  unsigned restore(Thread& thread) const;

 private:
  struct Saved {
    enum class Kind : uint8_t { Connection, Pipe, Socket, File, Epoll, Counter, Timer, Other };
    Kind kind = Kind::Connection;
    std::string name;
    FileId id;
    uint64_t flags = 0;
    uint64_t position = 0;
    bool is_own_channel = false;
    bool has_peer = false;  // a Socket that the program has neither accepted nor connected
    bool may_be_arriving = false;
  };

  static Saved describe(const Thread& thread, uint32_t fd);
  void save_wakeup(const Thread& thread, uint32_t fd, Saved& saved);
  [[nodiscard]] bool was_known(const Thread& thread, uint32_t fd) const;
  [[nodiscard]] bool must_replace(const Thread& thread, uint32_t fd, bool is_open) const;
  static void reopen_file(Thread& thread, uint32_t fd, const Saved& saved);

  uint64_t round_;
  bool is_forked_;
  std::map<uint32_t, Saved> saved_;
  std::map<uint32_t, EpollSet> epoll_sets_;
  std::vector<Wakeup> wakeups_;
};

}  // namespace mvee
