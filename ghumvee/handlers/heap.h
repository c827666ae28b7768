// Gives a process the scattered layout's heap, by overwriting the start of glibc's malloc and its
// relatives with jumps to it. The program's environment and its list of libraries stay as they are.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// `mapping` is in that variant's addresses, and none of its code may have run. An allocator that is
// not glibc's is reported as a gap.
void divert_allocator(Thread& thread, unsigned variant, const CodeMapping& mapping);

}  // namespace mvee
