// --variant-exec, --variant-env, and the builds that mvee-cc makes for each variant.
#include "tests/scattered/support.h"

namespace mvee::test {
namespace {

using testing::HasSubstr;

Invocation beside(const std::string& leader, const std::string& follower, const std::string& which,
                  Words options = {}) {
  options.insert(options.end(), {"--variant-exec", "1=" + own(follower)});
  return {.command = {own(leader), which}, .mvee = options};
}

using Builds = testing::TestWithParam<std::tuple<std::string, std::string, std::string>>;

TEST_P(Builds, RunSideBySide) {
  const auto& [leader, follower, layout] = GetParam();
  for (const char* which : {"corner_cases", "sigval", "temporary_file", "handler"}) {
    SCOPED_TRACE(which);
    const Outcome outcome = expect_as_native(beside(leader, follower, which, {"--layout", layout}));
    EXPECT_THAT(outcome.report.gap_codes(), testing::IsEmpty());
  }
}

TEST_P(Builds, AreEachVariantsOwnAlsoAfterExec) {
  const auto& [leader, follower, layout] = GetParam();
  const Outcome outcome = run(beside(leader, follower, "execute_itself", {"--layout", layout}));
  EXPECT_EQ(outcome.status, kDiverged) << outcome;
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("\"0\\n\""), HasSubstr("\"1\\n\"")));
}

INSTANTIATE_TEST_SUITE_P(
    , Builds,
    testing::Values(std::tuple{"allocations", "allocations_other", "mirrored"},
                    std::tuple{"allocations", "allocations_other", "scattered"},
                    std::tuple{"allocations_fixed", "allocations_other", "code"},
                    std::tuple{"allocations_fixed", "allocations_apart", "mirrored"},
                    std::tuple{"allocations_static", "allocations_static_apart", "scattered"}),
    ParameterName());

TEST(VariantExec, RunsThreadsAndChildren) {
  expect_as_native(beside("allocations", "allocations_other", "threads_and_child"));
}

TEST(VariantExec, RunsAClangBuildBesideAGccBuild) {
  if (!is_full_run()) GTEST_SKIP() << "only a full run installs clang";
  const Scratch scratch;
  const std::string follower = scratch.path("by_clang");
  const Outcome compiled =
      run({.command = {"clang-19", "-O2", "-w", "-fno-builtin", "-D_GNU_SOURCE", "-I",
                       source_directory(), source_directory() + "/tests/scattered/allocations.c",
                       "-o", follower}});
  ASSERT_EQ(compiled.status, 0) << compiled;
  for (const char* layout : {"mirrored", "scattered"}) {
    for (const char* which : {"corner_cases", "handler", "threads_and_child"}) {
      expect_as_native({.command = {own("allocations"), which},
                        .mvee = Words{"--layout", layout, "--variant-exec", "1=" + follower}});
    }
  }
}

TEST(VariantExec, ClosesTheGapOfAFixedAddress) {
  const Outcome alike =
      run(beside("allocations_fixed", "allocations_fixed", "call_leaders_address"));
  EXPECT_EQ(alike.out, "called\n");
  EXPECT_THAT(alike.report.gap_codes(), testing::ElementsAre("not-pie"));
  const Outcome apart =
      run(beside("allocations_fixed", "allocations_apart", "call_leaders_address"));
  EXPECT_EQ(apart.status, kDiverged) << apart;
  EXPECT_EQ(apart.out, "");
}

TEST(VariantExec, MayNameTheLeadersBuild) {
  const Outcome outcome =
      run({.command = {own("allocations"), "name_build"},
           .mvee = Words{"-N", "1", "--variant-exec", "0=" + own("allocations_other")}});
  EXPECT_EQ(outcome.out, "1\n") << outcome;
}

TEST(VariantExec, RefusesWhatCannotServe) {
  const Scratch scratch;
  scratch.write("script", "#!/bin/sh\n", 0777);
  for (const auto& [options, status, cause] :
       {std::tuple{Words{"--variant-exec", "1=./missing"}, 127, "missing"},
        {Words{"--variant-exec", "1=./script"}, 126, "ELF program"},
        {Words{"--variant-exec", "1=" + own("allocations_static")}, 126, "dynamic linker"},
        {Words{"--variant-exec", "1=" + own("allocations_fixed"), "--require-pie"}, 126,
         "--require-pie"}}) {
    const Outcome outcome =
        run(scratch, {.command = {own("allocations"), "churn"}, .mvee = options});
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_THAT(outcome.err, is_message_about(cause));
  }
}

TEST(VariantEnv, ReachesOnlyItsVariantAlsoAfterExec) {
  const Words options = {"-N",         "3", "--variant-env", "0=WHO=first=0", "--variant-env",
                         "2=WHO=third"};
  Invocation invocation = {.command = {"env", "-u", "TZ", "sh", "-c", "exec printenv WHO"},
                           .mvee = options};
  invocation.environment = {"WHO=others!"};
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.status, kDiverged) << outcome;
  for (const char* value : {"first=0", "others!", "third"})
    EXPECT_THAT(outcome.err, HasSubstr(value));
}

TEST(VariantEnv, MayDifferInLengthAndComeFromAFile) {
  const Scratch scratch;
  scratch.write("mvee.toml",
                "variant-env = ['1=MALLOC_PERTURB_=165', '1=LONG=" + std::string(5000, 'x') + "']");
  const Words options = {"-f", "mvee.toml"};
  const Outcome correct =
      run(scratch, {.command = {"bash", "-c", "seq 3 | sort -r >\"$(mktemp -p .)\"; cat tmp.*"},
                    .mvee = options});
  EXPECT_EQ(correct.out, "3\n2\n1\n") << correct;
}

TEST(VariantEnv, ExemptsNothingElseOfAnExec) {
  for (const char* script :
       {"COPY=$WHO exec true", "WHO=changed$WHO exec true", "exec true $WHO"}) {
    const Outcome outcome =
        run(shell(script, {"--variant-env", "0=WHO=a", "--variant-env", "1=WHO=b"}));
    ASSERT_EQ(outcome.status, kDiverged) << script << outcome;
    EXPECT_EQ(outcome.report.divergences[0].call, "execve");
  }
}

TEST(VariantEnv, AnArgumentThatOnlyOneVariantPassesIsShown) {
  const Outcome outcome = run({.command = {"perl", "-e", "exec 'true', 'a', $ENV{WHO} // ()"},
                               .mvee = Words{"--variant-env", "1=WHO=second"}});
  EXPECT_EQ(outcome.status, kDiverged) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("variant 1  \"second\""));
}

TEST(PaddedBuilds, ComputeWhatThePlainOneDoes) {
  const Scratch scratch;
  const Outcome compiled =
      run(scratch, {.command = {"sh", "-ec", R"sh(
      "$0" -fmvee-variants=2 -O2 -g -Wall -Werror -Wno-stringop-overread -fchecking -fPIE -c "$1" -o objects.o
      "$0" -fmvee-variants=2 -pie objects.o -oobjects
      ! cmp -s objects objects.1)sh",
                                build_directory() + "/mvee-c++",
                                source_directory() + "/tests/scattered/objects.cc"},
                    .timeout = std::chrono::minutes(5)});
  ASSERT_EQ(compiled.status, 0) << compiled;
  const Outcome outcome = run(
      scratch, {.command = {"./objects"}, .mvee = scattered({"--variant-exec", "1=./objects.1"})});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, run({.command = {own("objects")}}).out);
}

TEST(PaddedBuilds, StopAnOverReadOnTheStack) {
  const Invocation invocation = beside("padded_bugs", "padded_bugs.1", "over_read_within_frame");
  EXPECT_THAT(run(natively(invocation)).out, HasSubstr("SECRET"));
  const Outcome outcome = run(invocation);
  EXPECT_THAT(hint_of(outcome), HasSubstr("filler")) << outcome;
  EXPECT_EQ(outcome.out, "");
}

TEST(PaddedBuilds, NeedSensibleOptions) {
  for (const auto& [option, cause] : {std::pair{"-fmvee-variant=8", "from 0 to 7"},
                                      {"-fmvee-variants=", "from 1 to 8"},
                                      {"-fmvee-variants=2", "needs -o"}}) {
    const Outcome outcome = run({.command = {build_directory() + "/mvee-cc", option, "main.c"}});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace mvee::test
