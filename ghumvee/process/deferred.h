// GHUMVEE's part in deferred writes (replication/deferred_writes.h): it sends those that the leader
// has left behind, because it has trapped or has not made a call for a while.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Whether GHUMVEE could send them, which a container may forbid.
bool can_send_deferred_writes(const Thread& thread);

// For the token's owner, which may be running. False if some are left, since the leader is at work
// on them or the followers have not agreed yet.
bool send_deferred_writes(Thread& thread);

}  // namespace mvee
