// --scrub-messages. Programs that are made of several processes send each other structures with
// uninitialised padding, and pointers that serve as names. Of an address only one or two
// bytes differ between variants, so such a message can go out with zeros in their place.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// The data that all variants agree on, once scrubbed. Nothing unless the call is a sendmsg to a
// monitored process, and differs in nothing but such bytes.
std::optional<std::vector<uint8_t>> scrub_message(Thread& thread);

void send_scrubbed(Thread& thread, std::span<const uint8_t> data);

}  // namespace mvee
