// A memory error is stopped before anything leaves. Each test also shows the harm natively.
#include <csignal>

#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

void expect_stopped(const Outcome& outcome) {
  SCOPED_TRACE(outcome);
  EXPECT_EQ(outcome.status, 122);
  EXPECT_EQ(outcome.out.size(), 0U);
  EXPECT_THAT(outcome.err, StartsWith("mvee: "));
  EXPECT_EQ(outcome.report.result, "diverged");
  EXPECT_EQ(outcome.report.exit_status, 122);
  ASSERT_EQ(outcome.report.divergences.size(), 1U);
  EXPECT_FALSE(outcome.report.divergences[0].effect_performed);
  EXPECT_EQ(outcome.report.divergences[0].pids.size(), outcome.report.variants);
}

// The offset of the first differing byte must lie within [first, last].
void expect_difference_in_write(const Outcome& outcome, int64_t first, int64_t last) {
  ASSERT_FALSE(outcome.report.divergences.empty());
  const Report::Divergence& divergence = outcome.report.divergences[0];
  EXPECT_EQ(divergence.call, "write");
  EXPECT_EQ(divergence.argument, "buf");
  EXPECT_GE(divergence.offset, first);
  EXPECT_LE(divergence.offset, last);
}

using LeakedAddress = testing::TestWithParam<std::tuple<std::string, Route>>;

TEST_P(LeakedAddress, IsStopped) {
  const auto& [kind, route] = GetParam();
  const Invocation invocation = scenario("leaks", kind, route);
  EXPECT_EQ(run(natively(invocation)).out.size(), sizeof(void*));
  const Outcome outcome = run(invocation);
  expect_stopped(outcome);
  expect_difference_in_write(outcome, 0, 7);
  expect_route(outcome, route);
}

INSTANTIATE_TEST_SUITE_P(, LeakedAddress,
                         testing::Combine(testing::Values("code", "library", "static", "heap",
                                                          "stack", "mapping", "thread",
                                                          "beside_threads", "shared_memory"),
                                          all_routes()),
                         ParameterName());

class Leak : public testing::TestWithParam<Route> {
 protected:
  // Runs a scenario that natively writes `size` bytes to stdout.
  static Outcome expect_leak_stopped(const std::string& which, size_t size,
                                     const Words& options = {}) {
    const Invocation invocation = scenario("leaks", which, GetParam(), options);
    EXPECT_EQ(run(natively(invocation)).out.size(), size);
    Outcome outcome = run(invocation);
    expect_stopped(outcome);
    expect_route(outcome, GetParam());
    return outcome;
  }
};

TEST_P(Leak, ByAnOverReadIsStopped) {
  expect_difference_in_write(expect_leak_stopped("over_read", 24), 16, 23);
}

TEST_P(Leak, InTheLastByteOf64MiBIsStopped) {
  constexpr int64_t kSize = 64 << 20;
  expect_difference_in_write(expect_leak_stopped("last_byte", kSize), kSize - 1, kSize - 1);
}

TEST_P(Leak, InAnIoVectorIsStopped) { expect_leak_stopped("vector", 16); }

TEST_P(Leak, IsStoppedWithAnyNumberOfVariants) {
  for (int variants = 2; variants <= 8; ++variants) {
    EXPECT_EQ(expect_leak_stopped("heap", 8, {"-N", std::to_string(variants)}).report.variants,
              variants);
  }
}

TEST_P(Leak, IsStoppedUnderTheComprehensivePolicy) {
  expect_leak_stopped("heap", 8, {"--policy", "comprehensive"});
}

TEST_P(Leak, IsAtLeastNoticedUnderTheExecutionPolicy) {
  const Outcome outcome = run(scenario("leaks", "heap", GetParam(), {"--policy", "execution"}));
  EXPECT_EQ(outcome.status, 122) << outcome;
  ASSERT_EQ(outcome.report.divergences.size(), 1U);
  EXPECT_TRUE(outcome.out.empty() || outcome.report.divergences[0].effect_performed) << outcome;
}

TEST_P(Leak, InTheArgumentsOfExecIsStoppedUnderEveryPolicy) {
  EXPECT_THAT(run(natively(scenario("leaks", "exec"))).out, StartsWith("0x"));
  for (const char* policy : {"disclosure", "comprehensive", "execution"}) {
    expect_stopped(run(scenario("leaks", "exec", GetParam(), {"--policy", policy})));
  }
}

TEST_P(Leak, IntoAFileIsStopped) {
  const Invocation invocation = scenario("leaks", "file", GetParam());
  const Scratch native, monitored;
  run(native, natively(invocation));
  EXPECT_EQ(native.read("leaked").size(), sizeof(void*));
  expect_stopped(run(monitored, invocation));
  EXPECT_EQ(monitored.read("leaked"), "");
}

TEST_P(Leak, InAFileNameIsStopped) {
  const Invocation invocation = scenario("leaks", "path", GetParam());
  const Scratch native, monitored;
  run(native, natively(invocation));
  EXPECT_EQ(native.snapshot().size(), 1U);
  expect_stopped(run(monitored, invocation));
  EXPECT_THAT(monitored.snapshot(), IsEmpty());
}

TEST_P(Leak, InAGrandchildEndsThatProcessAlone) {
  const Invocation invocation = scenario("leaks", "grandchild", GetParam());
  EXPECT_EQ(run(natively(invocation)).out.substr(sizeof(void*)), "the rest goes on\n");
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_EQ(outcome.out, "child died of signal 9\nthe rest goes on\n");
  EXPECT_EQ(outcome.report.result, "diverged");
  expect_route(outcome, GetParam());
}

INSTANTIATE_TEST_SUITE_P(, Leak, all_routes(), ParameterName());

TEST(LeakAfterExec, IsStoppedAtEveryLevel) {
  for (const char* level :
       {"base", "nonsocket-ro", "nonsocket-rw", "socket-ro", "socket-rw", "full"}) {
    expect_stopped(run(shell("exec env " + program("leaks") + " stack warm", {"--ipmon", level})));
  }
}

TEST(LeakWithOneVariant, GoesThrough) {
  const Outcome outcome = run({.command = {program("leaks"), "heap"}, .mvee = Words{"-N", "1"}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out.size(), sizeof(void*));
}

// Gives a scenario of trusting.c an address that is right in the leader.
Outcome run_with_leaders_address(const Invocation& invocation) {
  const Scratch scratch;
  Outcome outcome = run_with_image_address(scratch, invocation);
  EXPECT_THAT(scratch.snapshot(), IsEmpty());
  return outcome;
}

using TrustedAddress = testing::TestWithParam<std::tuple<std::string, Route>>;

TEST_P(TrustedAddress, IsStopped) {
  const auto& [which, route] = GetParam();
  const Invocation invocation = scenario("trusting", which, route);
  const Outcome native = run_with_leaders_address(natively(invocation));
  if (which == "leader_crashes") {
    EXPECT_EQ(native.status, killed_by(SIGILL));
  } else {
    EXPECT_EQ(native.out, "harm\n");
  }
  const Outcome outcome = run_with_leaders_address(invocation);
  expect_stopped(outcome);
  expect_route(outcome, route);
}

INSTANTIATE_TEST_SUITE_P(, TrustedAddress,
                         testing::Combine(testing::Values("call", "different_calls",
                                                          "different_descriptors",
                                                          "different_lengths", "follower_exits",
                                                          "follower_crashes", "leader_crashes"),
                                          all_routes()),
                         ParameterName());

TEST(CodeLayout, StopsACallThroughAnAddress) {
  expect_stopped(run_with_leaders_address(
      {.command = {program("trusting"), "call"}, .mvee = Words{"--layout", "code"}}));
}

using Stall = testing::TestWithParam<Route>;

TEST_P(Stall, EndsAfterTheTimeout) {
  const Outcome outcome = run_with_leaders_address(
      scenario("trusting", "follower_spins", GetParam(), {"--stall-timeout", "1"}));
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("stall"));
  EXPECT_EQ(outcome.report.result, "stalled");
  EXPECT_EQ(outcome.report.mode, 0600U);
}

TEST_P(Stall, OfTheLeaderEndsAfterTheTimeout) {
  const Outcome outcome = run_with_leaders_address(
      scenario("trusting", "leader_spins", GetParam(), {"--stall-timeout", "1"}));
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(outcome.report.result, "stalled");
}

INSTANTIATE_TEST_SUITE_P(, Stall, routes({Route::Ptrace, Route::InProcess}), ParameterName());

TEST(StallTimeout, SparesAProgramThatWaits) {
  const Outcome outcome = run({.command = {"sleep", "1.5"}, .mvee = Words{"--stall-timeout", "1"}});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace
}  // namespace mvee::test
