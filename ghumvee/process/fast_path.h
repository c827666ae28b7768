// Moving calls to IP-MON, by rewriting their sites. Nothing is set up until a site has trapped
// often enough to pay for it, so short-lived processes and threads never meet IP-MON at all.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// The leader has trapped at `site` for something that IP-MON could have done. True if it is time
// to speed that site up.
bool heat_up(Thread& thread, uint64_t site);

// These need all variants stopped at a rendezvous.
void speed_up(Thread& thread, uint64_t site);
// Puts back the code that sites in `range` had.
void restore_sites(Thread& thread, Range range);
// The program has set `gs`, so without --share-gs or the kernel patch this address space goes
// back to ptrace.
void surrender_gs(Thread& thread);

}  // namespace mvee
