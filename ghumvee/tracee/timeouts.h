// Under a tracer, a signal that the program ignores still ends a call such as epoll_wait, and the
// call must be made again. It then gets only the time that is left, or signals that keep coming
// would keep it from ever timing out. The time before the first such signal is not known.
#pragma once

#include "ghumvee/arch/registers.h"
#include "ghumvee/tracee/memory.h"
#include "ghumvee/tracee/tracer.h"

namespace mvee {

class RestartedTimeout {
 public:
  // `registers` are those with which the kernel will restart the call. `room` is for a timespec.
  void shorten(Registers& registers, const Memory& memory, uint64_t room);

 private:
  uint64_t given_ = 0;  // the argument that the last restart got
  Clock::time_point end_;
};

}  // namespace mvee
