// Programs whose output depends on the order of their threads, under each agent and under none.
#include "tests/syncagents/support.h"

namespace mvee::test {
namespace {

struct Scenario {
  const char* program;
  const char* name;
};

constexpr Scenario kScenarios[] = {
    {"locking", "mutexes"},
    {"locking", "inheriting"},
    {"locking", "robust"},
    {"locking", "spin_locks"},
    {"locking", "conditions"},
    {"locking", "barriers"},
    {"locking", "rwlocks"},
    {"locking", "semaphores"},
    {"locking", "once"},
    {"library", "malloc"},
    {"library", "shared_arenas"},
    {"library", "stdio"},
    {"library", "first_uses"},
    {"lifetimes", "joining"},
    {"lifetimes", "detaching"},
    {"lifetimes", "cancelling"},
    {"lifetimes", "signalling"},
    {"lifetimes", "credentials"},
    {"lifetimes", "forking"},
    {"lifetimes", "spawning"},
    {"lifetimes", "executing"},
    {"lifetimes", "exiting"},
    {"atomics", "c11"},
    {"atomics", "builtins"},
    {"atomics", "structs"},
    {"atomics", "volatile"},
    {"racy", "all"},
    {"standard", "atomics"},
    {"standard", "shared_pointers"},
    {"standard", "streams"},
    {"standard", "exceptions"},
    {"openmp", "loops"},
    {"openmp", "atomics"},
    {"openmp", "tasks"},
};

void PrintTo(const Scenario& scenario, std::ostream* stream) {
  *stream << scenario.program << '_' << scenario.name;
}

Words command_of(const Scenario& scenario) {
  return {own_program(scenario.program), scenario.name};
}

void expect_success(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::StartsWith("order "));
  EXPECT_EQ(outcome.err, "");
}

class WithoutMvee : public testing::TestWithParam<Scenario> {};

TEST_P(WithoutMvee, Succeeds) { expect_success(run({.command = command_of(GetParam())})); }

class Order : public WithRuntime, public testing::WithParamInterface<Scenario> {
 protected:
  static void expect_agreement(const std::string& agent, const Words& more_options = {}) {
    Words options = {"--threads", agent};
    options.insert(options.end(), more_options.begin(), more_options.end());
    for (int round = 1; round <= repeats() && !HasFailure(); ++round) {
      SCOPED_TRACE("round " + std::to_string(round));
      const Outcome outcome = run(under(options, command_of(GetParam())));
      expect_success(outcome);
      EXPECT_EQ(outcome.report.threads, agent);
      EXPECT_THAT(outcome.report.divergences, testing::IsEmpty());
    }
  }
};

TEST_P(Order, Clocks) { expect_agreement("clocks"); }
TEST_P(Order, Partial) { expect_agreement("partial"); }
TEST_P(Order, Total) { expect_agreement("total"); }
TEST_P(Order, ClocksWithThreeVariantsInLockstep) {
  expect_agreement("clocks", {"-N", "3", "--ipmon", "off"});
}

// Unordered variants can agree by luck, but not every time.
TEST_P(Order, DivergesWithoutAnAgent) {
  Invocation invocation = under({"--threads", "clocks"}, command_of(GetParam()));
  invocation.environment.emplace_back("MVEE_TEST_DISABLE_AGENT=1");
  Outcome outcome;
  for (int round = 0; round < 20 && outcome.status == 0; ++round) outcome = run(invocation);
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_THAT(outcome.report.gaps, testing::Not(testing::IsEmpty()));
}

TEST_P(Order, TheRuntimeWorksWithoutMvee) {
  std::string path = "LD_LIBRARY_PATH=";
  for (const auto& link : std::filesystem::directory_iterator(runtime_folder() + "/replaces")) {
    path += std::filesystem::canonical(link).parent_path().string() + ':';
  }
  path.pop_back();
  expect_success(run({.command = command_of(GetParam()), .environment = {path}}));
}

INSTANTIATE_TEST_SUITE_P(, WithoutMvee, testing::ValuesIn(kScenarios),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Order, testing::ValuesIn(kScenarios), testing::PrintToStringParamName());

}  // namespace
}  // namespace mvee::test
