// The cells of the tables in docs/security.md.
#include "tests/containment/support.h"

namespace mvee::test {
namespace {

enum class Fate : uint8_t { Stopped, FoundAfterwards, Missed };

Fate documented_fate(const std::string& error, const std::string& choice) {
  if (error == "low_byte" || error == "flag" || choice == "identical") return Fate::Missed;
  if (choice == "code" && error == "heap_leak") return Fate::Missed;
  return choice == "execution" && error != "exec_leak" ? Fate::FoundAfterwards : Fate::Stopped;
}

Outcome provoke(const std::string& error, const std::optional<Words>& options) {
  Invocation invocation =
      error == "jump" ? scenario("trusting", "call", Route::InProcess)
      : error.ends_with("_leak")
          ? scenario("leaks", error.substr(0, error.find('_')), Route::InProcess)
          : own_scenario("erring", error, Route::InProcess);
  invocation.mvee = options;
  return error == "jump" ? run_with_image_address(Scratch(), invocation) : run(invocation);
}

// The option, the error and the option's value.
using Cell = testing::TestWithParam<std::tuple<std::string, std::string, std::string>>;

TEST_P(Cell, Holds) {
  const auto& [option, error, choice] = GetParam();
  const auto did_harm = [&error = error](const Outcome& outcome) {
    return error.ends_with("_leak") ? outcome.out.size() >= 8 : outcome.out == "harm\n";
  };
  EXPECT_TRUE(did_harm(provoke(error, std::nullopt)));
  const Outcome outcome = provoke(error, Words{"--" + option, choice});
  const Fate fate = documented_fate(error, choice);
  EXPECT_EQ(outcome.status, fate == Fate::Missed ? 0 : 122) << outcome;
  if (fate == Fate::FoundAfterwards && did_harm(outcome)) {
    EXPECT_TRUE(outcome.report.divergences.at(0).effect_performed);
  } else {
    EXPECT_EQ(did_harm(outcome), fate == Fate::Missed) << outcome;
  }
}

auto cells(const char* option, const Words& choices) {
  return testing::Combine(
      testing::Values(option),
      testing::Values("jump", "code_leak", "heap_leak", "exec_leak", "low_byte", "flag"),
      testing::ValuesIn(choices));
}

std::string cell_name(const testing::TestParamInfo<Cell::ParamType>& info) {
  std::string name = std::get<1>(info.param) + '_' + std::get<2>(info.param);
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Layout, Cell, cells("layout", {"mirrored", "code", "identical"}),
                         cell_name);
INSTANTIATE_TEST_SUITE_P(Policy, Cell,
                         cells("policy", {"disclosure", "comprehensive", "execution"}), cell_name);
INSTANTIATE_TEST_SUITE_P(Level, Cell,
                         cells("ipmon", {"off", "base", "nonsocket-ro", "nonsocket-rw", "socket-ro",
                                         "socket-rw", "full"}),
                         cell_name);

}  // namespace
}  // namespace mvee::test
