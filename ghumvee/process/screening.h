// Which calls IP-MON may not simply take in one thread, whatever the level allows.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Tells IP-MON, and gives it the program's own filter. Precondition: the thread runs none of the
// program's code meanwhile.
void share_screening(Thread& thread);

}  // namespace mvee
