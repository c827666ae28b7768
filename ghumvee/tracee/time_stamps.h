// Variants run with `rdtsc` forbidden. The kernel writes a control register at every switch between
// such a task and any other, and in a virtual machine that costs more than the rest of a ptrace
// stop. So the monitor forbids it for itself too, and reads its clocks by system call: the mvee
// binary is linked with --wrap=clock_gettime.
#pragma once

#include <cstdint>

namespace mvee {

// For the calling thread, and the threads and processes that it starts.
bool forbid_time_stamps();
uint64_t read_time_stamp();

}  // namespace mvee
