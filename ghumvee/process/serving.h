// The variants of a busy server meet in IP-MON many times a millisecond, and a follower, which
// makes no real calls, has little to do. They are then best kept on one core, with their writes
// deferred.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// IP-MON has made many calls on sockets in the thread's group. Watches it for as long as that
// lasts.
void note_server(Thread& thread);

}  // namespace mvee
