// A remote follower's thread: it runs when the stream says so, is compared with the leader's where
// it stops, and takes the leader's results.
#pragma once

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/messages.h"

namespace mvee::remote {

class Session;

// Precondition: the task is stopped, and its next event is a Go, or comes before one.
[[noreturn]] void replay(Session& session, Thread& thread);

// The caller must consume it.
Event await_event(Thread& thread);
Failure out_of_turn();

}  // namespace mvee::remote
