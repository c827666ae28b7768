#include "ghumvee/tracee/time_stamps.h"

#include <sys/prctl.h>

#include "ghumvee/arch/processor.h"

namespace mvee {

bool forbid_time_stamps() { return prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0; }

uint64_t read_time_stamp() {
  int mode = PR_TSC_ENABLE;
  prctl(PR_GET_TSC, &mode);
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  const uint64_t ticks = read_counter();
  prctl(PR_SET_TSC, mode);
  return ticks;
}

}  // namespace mvee
