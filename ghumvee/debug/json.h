// The report and the lines of a .jsonl log. The only user of the JSON library, which is slow to
// compile.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ghumvee/debug/event.h"
#include "ghumvee/debug/finding.h"

namespace mvee {

// What a run has to report besides its outcome. Each part stops growing at a limit.
struct Notes {
  std::vector<Gap> gaps;
  std::vector<Finding> findings;
  uint64_t omitted_findings = 0;
  std::map<std::string, uint64_t> refused;
  Lines errors;
};

std::string report_as_json(const Settings& settings, const Outcome& outcome, int exit_status,
                           const Notes& notes);
std::string event_as_json(const Event& event, double seconds);

}  // namespace mvee
