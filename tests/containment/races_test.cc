// The kernel gets what was compared, although another thread changes the buffer.
#include "tests/containment/support.h"
#include "tests/syncagents/support.h"

namespace mvee::test {
namespace {

auto thread_races() {
  return testing::Values("small_write", "large_write", "large_vector", "large_message", "messages",
                         "partly_mapped", "changed_mode");
}

void expect_compared_bytes(const Invocation& invocation, const char* threads) {
  EXPECT_EQ(run(natively(invocation)).out, "address\n");
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "zeros\n");
  EXPECT_EQ(outcome.report.threads, threads);
}

using ChangedBuffer = testing::TestWithParam<std::tuple<std::string, Route>>;

TEST_P(ChangedBuffer, IsSentAsCompared) {
  const auto& [which, route] = GetParam();
  expect_compared_bytes(own_scenario("racing", which, route), "serial");
}

INSTANTIATE_TEST_SUITE_P(Threads, ChangedBuffer,
                         testing::Combine(thread_races(),
                                          testing::Values(Route::Ptrace, Route::InProcess)),
                         ParameterName());
INSTANTIATE_TEST_SUITE_P(Processes, ChangedBuffer,
                         testing::Combine(testing::Values("shared_space"), all_routes()),
                         ParameterName());

class ChangedInParallel : public WithRuntime, public testing::WithParamInterface<std::string> {};

TEST_P(ChangedInParallel, IsSentAsCompared) {
  expect_compared_bytes(under({"--threads", "clocks"}, own_scenario("racing", GetParam()).command),
                        "clocks");
}

INSTANTIATE_TEST_SUITE_P(, ChangedInParallel, thread_races(), ParameterName());

using FlickeringBuffer = WithRuntime;

TEST_F(FlickeringBuffer, NeverLeavesUncompared) {
  const Words command = own_scenario("racing", "flickering").command;
  bool leaves_natively = false;
  for (int round = 0; round < 20 && !leaves_natively; ++round) {
    const Scratch scratch;
    run_with_image_address(scratch, {.command = command});
    leaves_natively = scratch.read("out").find('x') != std::string::npos;
  }
  EXPECT_TRUE(leaves_natively);
  for (int round = 0; round < 8 * repeats(); ++round) {
    const Scratch scratch;
    const Outcome outcome = run_with_image_address(
        scratch,
        under({"--threads", "clocks", "--ipmon", round % 2 == 0 ? "full" : "base"}, command));
    EXPECT_THAT(outcome.status, testing::AnyOf(0, 122)) << outcome;
    EXPECT_EQ(scratch.read("out").find('x'), std::string::npos);
  }
}

}  // namespace
}  // namespace mvee::test
