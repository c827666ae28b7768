// Ringing and awaiting the bells of a group's block, from a thread of the monitor.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "replication/group_block.h"

namespace mvee::remote {

inline void ring(replication::Bell& bell) {
  if (bell.disarm()) syscall(SYS_futex, &bell, FUTEX_WAKE, INT_MAX);
}

// Precondition: the caller has armed it, and has then checked its condition.
inline void sleep_on(replication::Bell& bell, const timespec* timeout = nullptr) {
  syscall(SYS_futex, &bell, FUTEX_WAIT, replication::Bell::kArmed, timeout);
}

}  // namespace mvee::remote
