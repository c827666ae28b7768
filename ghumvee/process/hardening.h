// What guards IP-MON beyond hiding, where the machine has it: a protection key on its data, and the
// kernel patch. These need all variants stopped.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// For each new program, before its first instruction.
void find_hardening(Thread& thread);
// Gives the address space a key for IP-MON, if it has none and one can be had.
void take_protection_key(Thread& thread);
// Puts part of a hidden mapping behind that key. True also if there is no key.
bool put_behind_key(Thread& thread, unsigned variant, Range range);
// For a task that is given earlier registers, when it may be inside IP-MON now or have been so
// then.
void step_out_of_ipmon(Thread& thread, unsigned variant);
// Whether the agreed call would free IP-MON's key, or put the program's memory behind it.
bool names_monitor_key(const Thread& thread);

}  // namespace mvee
