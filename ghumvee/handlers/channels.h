// Pointers that come back to the process which sent them: through a pipe or socket pair of its own,
// as event loops use to wake themselves, or through a signalfd.
//
// A short write to such a channel may differ between variants in aligned words that are the same
// place in each. The kernel gets a random stand-in for each, so no address can leave that way, and
// each variant's own value is put back at the read.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

void note_new_channel(Thread& thread, int64_t result);
// Whether the call is such a write; if so, it sets Arrival::send_instead. With remote followers,
// any address of the leader's counts as a word that differs.
bool sends_pointers_to_itself(Thread& thread);
void restore_pointers(Thread& thread, int64_t result);
void inherit_channels(const Process& parent, Process& child);

}  // namespace mvee
