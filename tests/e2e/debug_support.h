// What the tests of messages, logs and probes share.
#pragma once

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/e2e/configurations.h"

namespace mvee::test {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

inline Json first_divergence(const Outcome& outcome) {
  return Json::parse(outcome.report.text).at("divergences").at(0);
}

// Such as "tick tick_thrice main ".
inline std::string functions_of(const Json& holder) {
  std::string names;
  for (const Json& frame : holder.at("backtrace")) names += frame.value("function", "?") + ' ';
  return names;
}

inline std::vector<Json> events_in(const std::string& json_lines) {
  std::vector<Json> events;
  std::istringstream lines(json_lines);
  for (std::string line; std::getline(lines, line);) events.push_back(Json::parse(line));
  return events;
}

inline auto has_no_control_characters() {
  return testing::Each(testing::AnyOf('\n', AllOf(testing::Ge(' '), testing::Le('~'))));
}

}  // namespace mvee::test
