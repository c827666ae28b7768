// The calls that a follower on another host could not follow.
#pragma once

#include <mutex>
#include <set>
#include <string_view>

#include "ghumvee/process/thread.h"

namespace mvee::remote {

class Refusals {
 public:
  // True if the agreed call is one of them. It then fails, and the user is told once for each kind.
  bool apply(Thread& thread);

 private:
  std::mutex mutex_;
  std::set<std::string_view> told_;
};

}  // namespace mvee::remote
