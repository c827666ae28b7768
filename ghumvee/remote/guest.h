// What a node knows of the threads and processes that it hosts. Only its tracer uses these.
#pragma once

#include "ghumvee/remote/inbox.h"
#include "ghumvee/remote/programs.h"
#include "ghumvee/remote/rewinder.h"

namespace mvee::remote {

struct GuestProcess {
  uint64_t id = 0;
  Rewinder rewinder;
  std::unordered_map<uint64_t, uint64_t> sent_pointers, older_pointers;  // by their stand-ins
};

struct Guest {
  static Guest& of(const Thread& thread) {
    return *static_cast<Guest*>(thread.observer_state.get());
  }

  std::shared_ptr<GuestProcess> process;
  std::shared_ptr<Inbox> inbox;  // null during an exec
  uint64_t next_stream = 0;
  Program program;                  // that is being executed
  std::optional<Arrival> expected;  // the leader's, from when the follower is compared with it

  // For checkpoints.
  bool is_following = false;
  std::optional<Registers> entry;  // how it has entered a call that has no result yet
};

}  // namespace mvee::remote
