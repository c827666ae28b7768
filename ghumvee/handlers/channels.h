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
// For a call whose arguments differ.
bool sends_pointers_to_itself(Thread& thread);
// The same for a call on which the local variants agree, but a remote follower may not.
bool sends_addresses_to_itself(Thread& thread);
// Runs the call if it is such a write.
std::optional<int64_t> send_own_pointers(Thread& thread);
void restore_pointers(Thread& thread, int64_t result);
void inherit_channels(const Process& parent, Process& child);

}  // namespace mvee
