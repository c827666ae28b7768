// --scrub-messages. Programs that are made of several processes send each other structures with
// uninitialised padding, and pointers that serve as names. Of an address only one or two
// bytes differ between variants, so such a message can go out with zeros in their place.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Whether the call is a sendmsg to a monitored process that differs in nothing but such bytes; if
// so, it sets Arrival::send_instead.
bool scrub_message(Thread& thread);

}  // namespace mvee
