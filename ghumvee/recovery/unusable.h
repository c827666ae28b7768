// Why a checkpoint cannot be taken, or cannot be returned to.
#pragma once

#include <string>

#include "ghumvee/base/error.h"
#include "ghumvee/tracee/task.h"
#include "replication/results.h"

namespace mvee {

struct Unusable {
  std::string reason;
};

// Makes a call that must succeed.
inline uint64_t require_call(Task& task, const char* action, uint64_t number,
                             const syscalls::Arguments& args) {
  const int64_t result = task.call(number, args);
  if (!replication::is_error(result)) return result;
  throw Unusable{std::string("mvee cannot ") + action + ": " +
                 error_text(static_cast<int>(-result))};
}

}  // namespace mvee
