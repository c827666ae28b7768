// Running a call in the leader so that the kernel gets what was compared, whatever other threads do
// meanwhile.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// With `may_block`, the group's other threads go on while the call waits.
int64_t run_staged(Thread& thread, bool may_block);

// Hands `run` arguments whose input lies out of the program's reach. Nothing if there is no room.
std::optional<int64_t> run_on_copies(Thread& thread,
                                     const std::function<int64_t(const syscalls::Arguments&)>& run);

}  // namespace mvee
