// Each --ipmon level takes the calls that it promises, and no others.
#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

constexpr uint64_t kLoopRounds = 400;  // as in loops.c

constexpr auto kLevelsInOrder = std::to_array<const char*>(
    {"off", "base", "nonsocket-ro", "nonsocket-rw", "socket-ro", "socket-rw", "full"});

// A scenario of loops.c, and the lowest level that takes its calls.
using Level = testing::TestWithParam<std::pair<std::string, std::string>>;

TEST_P(Level, DecidesWhichMonitorChecksACall) {
  const auto& [which, lowest_level] = GetParam();
  bool admitted = false;
  for (const char* level : kLevelsInOrder) {
    admitted = admitted || level == lowest_level;
    const Outcome outcome =
        run({.command = {program("loops"), which}, .mvee = Words{"--ipmon", level}});
    SCOPED_TRACE(outcome);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.report.ipmon, level);
    EXPECT_EQ(outcome.report.in_process > kLoopRounds / 2, admitted);
    EXPECT_EQ(outcome.report.monitored >= kLoopRounds, !admitted);
  }
}

INSTANTIATE_TEST_SUITE_P(, Level,
                         testing::ValuesIn(std::vector<Level::ParamType>{
                             {"getppid", "base"},
                             {"clock", "base"},
                             {"read_file", "nonsocket-ro"},
                             {"write_file", "nonsocket-rw"},
                             {"read_socket", "socket-ro"},
                             {"write_socket", "socket-rw"},
                             {"open_close", "full"},
                         }),
                         ParameterName());

using Policy = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(Policy, KeepsHotCallsInProcess) {
  const auto& [policy, which] = GetParam();
  const Outcome outcome =
      expect_as_native({.command = {program("loops"), which}, .mvee = Words{"--policy", policy}});
  EXPECT_EQ(outcome.report.policy, policy);
  EXPECT_LT(outcome.report.monitored, kLoopRounds / 2);
}

INSTANTIATE_TEST_SUITE_P(
    , Policy,
    testing::Combine(testing::Values("disclosure", "comprehensive", "execution"),
                     testing::Values("read_file", "write_socket", "private_memory")),
    ParameterName());

}  // namespace
}  // namespace mvee::test
