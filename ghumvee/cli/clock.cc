// See ghumvee/tracee/time_stamps.h. The vDSO's coarse clocks do not use `rdtsc`.
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
extern "C" int __real_clock_gettime(clockid_t clock, timespec* time);

extern "C" int __wrap_clock_gettime(clockid_t clock, timespec* time) {
  if (clock == CLOCK_MONOTONIC_COARSE) return __real_clock_gettime(clock, time);
  return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
