// What is done to an ELF object's code once it is mapped, by the kernel's exec or by the program.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Applies the implicit-input hooks, and remembers the mapping for rewriting and backtraces.
void register_code(Thread& thread, const CodeMapping& mapping);
// The part of that which changes one variant's code. `mapping` is in that variant's addresses.
void patch_code(Thread& thread, unsigned variant, const CodeMapping& mapping);

}  // namespace mvee
