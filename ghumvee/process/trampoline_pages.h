// Pages for code that the monitor adds to a process, within a short jump of the program's own.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

inline constexpr uint64_t kLargestTrampoline = 256;

// A page near the leader's address `site` with room for the largest trampoline, or null. The caller
// adds what it takes to `used`. All variants must be stopped.
TrampolinePage* find_trampoline_page(Thread& thread, uint64_t site);

}  // namespace mvee
