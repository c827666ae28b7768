#pragma once

#include "tests/e2e/configurations.h"

namespace mvee::test {

inline constexpr int kDiverged = 122;

inline std::string own(const std::string& name) { return built("tests/scattered/" + name); }

inline Words scattered(Words options = {}) {
  options.insert(options.end(), {"--layout", "scattered"});
  return options;
}

inline std::string hint_of(const Outcome& outcome) {
  return outcome.report.divergences.empty() ? "" : outcome.report.divergences[0].hint;
}

}  // namespace mvee::test
