// Under a tracer, a signal that the program ignores still ends a call such as epoll_wait, and the
// call must be made again. It then gets only the time that is left, or signals that keep coming
// would keep it from ever timing out. The time before the first such signal is not known.
#pragma once

#include "ghumvee/tracee/memory.h"
#include "ghumvee/tracee/tracer.h"
#include "syscalls/table/row.h"

namespace mvee {

class RestartedTimeout {
 public:
  // The arguments with which to make the call again. `room` is for a timespec.
  syscalls::Arguments shorten(uint64_t number, syscalls::Arguments args, const Memory& memory,
                              uint64_t room);

 private:
  uint64_t given_ = 0;  // the argument that the last restart got
  Clock::time_point end_;
};

}  // namespace mvee
