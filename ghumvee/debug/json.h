// The report and the lines of a .jsonl log. The only user of the JSON library, which is slow to
// compile.
#pragma once

#include <string>

#include "ghumvee/debug/event.h"
#include "ghumvee/debug/notes.h"

namespace mvee {

std::string report_as_json(const Settings& settings, const Outcome& outcome, int exit_status,
                           const Notes& notes);
std::string event_as_json(const Event& event, double seconds);

}  // namespace mvee
