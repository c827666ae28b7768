// Giving a variant the mappings that it had at a checkpoint. Their contents are snapshot.h's job.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Those of `task`, which is that variant or its snapshot, without the monitors' own.
std::vector<Mapping> program_mappings(const Thread& thread, unsigned variant, const Task& task);

// Throws Unusable.
void restore_mappings(Thread& thread, unsigned variant, const std::vector<Mapping>& wanted);

}  // namespace mvee
