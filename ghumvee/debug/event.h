// One line of the event log.
#pragma once

#include <optional>
#include <string>

#include "ghumvee/debug/call_text.h"
#include "ghumvee/debug/variant_view.h"

namespace mvee {

struct Event {
  const char* kind = "call";
  pid_t task = 0;                   // as the program knows it
  std::optional<unsigned> variant;  // none if it concerns all alike
  std::string text;
  std::optional<CallText> call;
  std::optional<int64_t> result;  // none for a call that never returned
  bool in_process = false;
  Backtrace backtrace;
  uint64_t time = 0;  // CLOCK_MONOTONIC in nanoseconds; 0 for now
};

}  // namespace mvee
