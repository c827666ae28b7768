// What mvee does in its own way on arm64, and what it lacks there.
#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

using OwnScenario = testing::TestWithParam<const char*>;

TEST_P(OwnScenario, RunsAsNatively) { expect_as_native(scenario("arm64", GetParam())); }

INSTANTIATE_TEST_SUITE_P(Arm64, OwnScenario,
                         testing::Values("restarts", "damaged_frame", "leftover_restorer",
                                         "stand_ins", "frequency", "exclusive_swap",
                                         "exclusive_count", "yield"));

TEST(Arm64, ReportsThatThereIsNoIpmon) {
  const Outcome outcome = run(shell("true"));
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.report.text, testing::HasSubstr("no-ipmon"));
  EXPECT_THAT(run(shell("true", {"--ipmon", "off"})).report.text,
              testing::Not(testing::HasSubstr("no-ipmon")));
}

TEST(Arm64, RefusesWhatOnlyX86Has) {
  for (const Words& options :
       {Words{"--threads", "clocks"}, {"--watch", "count"}, {"--hardware-break", "main"}}) {
    const Outcome outcome = run(shell("echo ran", options));
    EXPECT_EQ(outcome.status, 125);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, is_message_about("only on x86-64"));
  }
}

TEST(Arm64, HidesFeaturesThatWouldDiffer) {
  EXPECT_NE(run(natively(scenario("arm64", "features"))).out, "0 0\n");
  EXPECT_EQ(run(scenario("arm64", "features")).out, "0 0\n");
}

TEST(Arm64, HooksFunctions) {
  const Scratch scratch;
  std::string hooks = "[[hook]]\nfunction = 'make_token'\nbuffer = 2\nlength = 3\n";
  for (const char* name : {"address", "branch", "jump"}) {
    hooks += std::string("[[hook]]\nresult = true\nfunction = 'begins_with_") + name + "'\n";
  }
  scratch.write("hooks.toml", hooks);
  EXPECT_EQ(run(scenario("arm64", "hooked")).status, 122);
  const Outcome outcome =
      run(scratch, scenario("arm64", "hooked", Route::Ptrace, {"-f", "hooks.toml"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.report.gaps, testing::IsEmpty());
}

TEST(Arm64, RunsOpenSslAndTemporaryNames) {
  const Outcome outcome =
      run(shell("openssl rand -hex 8 >a; sed -i s/./x/g a; rm $(mktemp -p .); cat a"));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, std::string(16, 'x') + '\n');
}

TEST(Arm64, ScattersTheHeap) {
  EXPECT_EQ(run(scenario("arm64", "overflow")).out, "unnoticed\n");
  const Words options = {"--layout", "scattered"};
  const Outcome outcome = run(scenario("arm64", "overflow", Route::Ptrace, options));
  EXPECT_EQ(outcome.status, 122);
  EXPECT_THAT(outcome.err, testing::HasSubstr("damaged heap block"));
  expect_as_native(shell("seq 3000 | sort -r >a; sed -i 1d a; md5sum a", options));
  expect_as_native(scenario("threads", "join", Route::Ptrace, options));
}

Outcome serve(const std::string& requests, const Words& options) {
  Invocation invocation = scenario("arm64", "serve", Route::Ptrace, options);
  invocation.input = requests;
  return run(invocation);
}

TEST(Arm64, LogsABreakpointAndGoesOn) {
  const Outcome outcome = serve("aa", {"--break", "serve_request"});
  EXPECT_EQ(outcome.out, "0 1\n1 2\n") << outcome;
  EXPECT_THAT(outcome.err, testing::ContainsRegex("break serve_request.*serve \\(arm64.c"));
}

TEST(Arm64, RestartsAfterALeak) {
  EXPECT_EQ(serve("aa!a", {"--on-divergence", "restart"}).out, "0 1\n1 2\n0 1\n");
}

// A symbol gets a counter, and a line a breakpoint.
TEST(Arm64, RollsBackAfterALeak) {
  const std::string source = read_file(source_directory() + "/tests/programs/arm64.c");
  const auto line = std::count(source.data(), &source[source.find("char request = 0")], '\n') + 1;
  for (const std::string& place : Words{"serve_request", "arm64.c:" + std::to_string(line)}) {
    const Outcome outcome =
        serve("aa!a", {"--on-divergence", "rollback", "--checkpoint-at", place});
    EXPECT_EQ(outcome.out, "0 1\n1 2\n2 3\n") << outcome;
  }
}

}  // namespace
}  // namespace mvee::test
