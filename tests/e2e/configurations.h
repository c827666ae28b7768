// The sets of options that the tests share, and names for parameterised tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ghumvee/arch/processor.h"
#include "tests/e2e/harness/native.h"

namespace mvee::test {

// As in tests/programs/scenario.h.
inline constexpr int kUnsupported = 77;

// Which monitor meets a scenario's reads and writes.
enum class Route : uint8_t {
  Ptrace,      // IP-MON is off
  FirstCalls,  // IP-MON is on, but has not taken over the sites yet
  InProcess,   // the sites are hot
};

inline void PrintTo(Route route, std::ostream* stream) {
  constexpr std::array kNames = {"ptrace", "first_calls", "in_process"};
  *stream << kNames.at(static_cast<size_t>(route));
}

// Without IP-MON they are all the same.
inline auto routes(std::vector<Route> wanted) {
  if (!kHasIpmon) wanted = {Route::Ptrace};
  return testing::ValuesIn(wanted);
}

inline auto all_routes() { return routes({Route::Ptrace, Route::FirstCalls, Route::InProcess}); }

inline Invocation scenario_of(const std::string& path, const std::string& which, Route route,
                              Words options) {
  Words command = {path, which};
  if (route == Route::InProcess) command.emplace_back("warm");
  if (route == Route::Ptrace) options.insert(options.end(), {"--ipmon", "off"});
  return {.command = command, .mvee = options};
}

// Of a program in tests/programs/.
inline Invocation scenario(const std::string& name, const std::string& which,
                           Route route = Route::FirstCalls, Words options = {}) {
  return scenario_of(program(name), which, route, std::move(options));
}

inline Invocation shell(const std::string& script, const Words& options = {}) {
  return {.command = {"sh", "-c", script}, .mvee = options};
}

inline Invocation natively(Invocation invocation) {
  invocation.mvee.reset();
  return invocation;
}

inline void expect_route(const Outcome& outcome, Route route) {
  if (route == Route::Ptrace) {
    EXPECT_EQ(outcome.report.in_process, 0U);
  } else if (route == Route::InProcess) {
    EXPECT_GT(outcome.report.in_process, 0U);
  }
}

// One line from mvee that contains `cause`.
inline auto is_message_about(const std::string& cause) {
  return testing::AllOf(testing::MatchesRegex("mvee: [^\n]*\n"), testing::HasSubstr(cause));
}

// Joins the words of a printed parameter with underscores.
struct ParameterName {
  template <class Parameter>
  std::string operator()(const testing::TestParamInfo<Parameter>& info) const {
    std::string name;
    for (const char letter : testing::PrintToString(info.param)) {
      if (std::isalnum(letter) != 0) {
        name += letter;
      } else if (!name.empty() && name.back() != '_') {
        name += '_';
      }
    }
    return name.substr(0, name.find_last_not_of('_') + 1);
  }
};

}  // namespace mvee::test
