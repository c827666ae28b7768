// The leader's use of replication/input_copies.h.
#pragma once

#include "ipmon/kernel.h"
#include "replication/input_copies.h"

namespace mvee::ipmon {

using InputCopies = replication::InputCopies<ProgramMemory>;

// False if the call must be left to GHUMVEE. `request` is its entry in the log.
bool copy_inputs(const ThreadBlock& thread, const syscalls::Call& call,
                 const replication::Entry& request, InputCopies& copies);

}  // namespace mvee::ipmon
