// Calls that differ between variants, but that the kernel would refuse in each before it does
// anything. Programs make them with leftovers for arguments, to see whether a call exists.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// The error that every variant gets instead of an alarm, or 0.
int error_in_every_variant(const Thread& thread, const Difference& difference);

}  // namespace mvee
