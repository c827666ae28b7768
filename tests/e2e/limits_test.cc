// Programs at the edge of what the monitor can do: they run, or the user is told why not.
#include <fcntl.h>

#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

using Crowd = testing::TestWithParam<std::string>;

TEST_P(Crowd, Runs) {
  Invocation invocation = scenario("crowds", GetParam());
  invocation.user = User::Ordinary;
  const Outcome native = run(natively(invocation));
  if (native.status == kUnsupported) GTEST_SKIP() << native.err;
  EXPECT_EQ(native.status, 0) << native;
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.status, 0) << outcome;
}

INSTANTIATE_TEST_SUITE_P(, Crowd,
                         testing::Values("threads", "processes", "descriptors", "process_limit"),
                         ParameterName());

TEST(PollingLoop, ThatChangesStateEndsAtTheStallTimeout) {
  const Invocation invocation =
      scenario("locks", "spin_and_count", Route::FirstCalls, {"--stall-timeout", "1"});
  EXPECT_EQ(run(natively(invocation)).status, 0);
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_EQ(outcome.report.result, "stalled");
}

TEST(SharedFile, IsNoGap) {
  const Outcome outcome = expect_as_native(scenario("sharing", "fallback"));
  EXPECT_EQ(outcome.out, "writable file: mapped\n");
  EXPECT_THAT(outcome.report.gaps, testing::IsEmpty());
}

TEST(SharedFile, IsRefusedOnRequest) {
  const Outcome outcome =
      run(scenario("sharing", "fallback", Route::FirstCalls, {"--shared-memory", "deny"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "writable file: refused\n");
  EXPECT_THAT(outcome.report.gaps, testing::IsEmpty());
}

TEST(SharedFile, WithAnOutsideWriterRunsOrIsNamed) {
  const Scratch scratch;
  scratch.write("data", "a");
  Process process(scratch, scenario("sharing", "outside_writer"));
  ASSERT_EQ(process.read_line(), "a");
  const Descriptor file(open(scratch.path("data").c_str(), O_WRONLY));
  ASSERT_EQ(write(file.get(), "b", 1), 1);
  process.send("\n");
  const Outcome outcome = process.finish();
  if (outcome.status == 0) {
    EXPECT_EQ(outcome.out, "b\n");
    return;
  }
  ASSERT_EQ(outcome.report.divergences.size(), 1U) << outcome;
  EXPECT_THAT(outcome.report.divergences[0].hint, testing::HasSubstr(scratch.path("data")));
}

using Sanitizer = testing::TestWithParam<std::string>;

TEST_P(Sanitizer, RunsOrAMessageNamesTheLayoutThatItNeeds) {
  const Scratch scratch;
  scratch.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n");
  const Outcome compiler =
      run(scratch, {.command = {"gcc", "-fsanitize=" + GetParam(), "hello.c", "-o", "hello"}});
  ASSERT_EQ(compiler.status, 0) << compiler;
  // The leak check attaches with ptrace, which no traced process can allow.
  Invocation invocation{.command = {"./hello"}, .environment = {"ASAN_OPTIONS=detect_leaks=0"}};
  if (run(scratch, invocation).out != "hello\n") GTEST_SKIP() << "it does not run on this kernel";

  invocation.mvee = Words{};
  Outcome outcome = run(scratch, invocation);
  if (GetParam() == "thread") {
    EXPECT_EQ(outcome.status, 122) << outcome;
    EXPECT_THAT(outcome.err, testing::HasSubstr("ThreadSanitizer"));
    return;
  }
  if (const size_t advice = outcome.err.find("--layout ");
      outcome.status != 0 && advice != std::string::npos) {
    const std::string rest = outcome.err.substr(advice + strlen("--layout "));
    invocation.mvee = Words{"--layout", rest.substr(0, rest.find_first_of(" ,.;\n"))};
    outcome = run(scratch, invocation);
  }
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "hello\n");
}

INSTANTIATE_TEST_SUITE_P(, Sanitizer, testing::Values("address", "thread"), ParameterName());

}  // namespace
}  // namespace mvee::test
