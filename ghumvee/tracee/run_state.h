// What the scheduler says of a task that is not stopped by us.
#pragma once

#include <fmt/core.h>

#include "ghumvee/base/files.h"

namespace mvee {

inline bool has_run_state(pid_t tid, const char* state) {
  const std::string status = read_file(fmt::format("/proc/{0}/task/{0}/stat", tid));
  return status.substr(status.rfind(')') + 1).starts_with(state);
}

inline bool is_asleep(pid_t tid) { return has_run_state(tid, " S"); }
inline bool is_runnable(pid_t tid) { return has_run_state(tid, " R"); }

}  // namespace mvee
