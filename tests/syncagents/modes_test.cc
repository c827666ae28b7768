// What the parallel modes promise besides agreement, and how mvee chooses one.
#include "tests/syncagents/support.h"

namespace mvee::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Parallel : public WithRuntime, public testing::WithParamInterface<std::string> {
 protected:
  static Invocation with_agent(const Words& command) {
    return under({"--threads", GetParam()}, command);
  }
};

// The write is compared, so a follower that had another libc would diverge.
TEST_P(Parallel, ThePatchedLibcIsLoadedAlsoAfterExec) {
  const std::string program = own_program("library");
  for (const Words& command :
       {Words{program, "libraries"}, Words{"env", "-i", "/bin/sh", "-c", program + " libraries"}}) {
    const Outcome outcome = run(with_agent(command));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr(std::filesystem::canonical(runtime_folder()) / "glibc-"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("x86_64-linux-gnu/libc.so")));
  }
}

TEST_P(Parallel, AnExecMayPassOnAVariantsOwnVariable) {
  const Outcome outcome = run(under({"--threads", GetParam(), "--variant-env", "1=WHO=second"},
                                    {own_program("lifetimes"), "spawning"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_P(Parallel, TwoThreadsRunAtOnce) {
  const Outcome outcome = run(with_agent({own_program("atomics"), "at_once"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::StartsWith("order "));
}

TEST_P(Parallel, ALeakFromAWorkerIsStopped) {
  const Words command = {own_program("library"), "leak"};
  EXPECT_THAT(run({.command = command}).out, testing::StartsWith("at 0x"));
  const Outcome outcome = run(with_agent(command));
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_EQ(outcome.out, "");
  ASSERT_EQ(outcome.report.divergences.size(), 1) << outcome;
  EXPECT_EQ(outcome.report.divergences[0].call, "write");
  EXPECT_FALSE(outcome.report.divergences[0].effect_performed);
}

TEST_P(Parallel, ArenasGrowWithoutTraps) {
  constexpr uint64_t kBlocks = 1200;
  const Outcome outcome = run(with_agent({own_program("library"), "growing"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_GT(outcome.report.in_process, kBlocks / 2);
  EXPECT_LT(outcome.report.monitored, kBlocks / 2);
}

TEST_P(Parallel, TheLogShowsSyncOperations) {
  const Scratch scratch;
  const Outcome outcome = run(
      scratch, under({"--threads", GetParam(), "--log", "log"}, {own_program("atomics"), "c11"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_TRUE(scratch.read("log").find(" sync: clock ") != std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(, Parallel, testing::Values("clocks", "partial", "total"),
                         [](const auto& info) { return info.param; });

TEST(Serial, ThreadsThatMustRunAtOnceStall) {
  const Outcome outcome = run({.command = {own_program("atomics"), "at_once"},
                               .mvee = Words{"--threads", "serial", "--stall-timeout", "1"}});
  EXPECT_EQ(outcome.report.result, "stalled") << outcome;
}

class Auto : public WithRuntime {};

TEST_F(Auto, ChoosesClocksForAProgramFromMveeCc) {
  for (const Words& command :
       {Words{own_program("atomics"), "builtins"}, Words{own_program("standard"), "exceptions"},
        Words{own_program("openmp"), "loops"}}) {
    const Outcome outcome = run(under({}, command));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.report.threads, "clocks");
    EXPECT_EQ(outcome.err, "");
  }
}

TEST_F(Auto, ChoosesSerialForAnyOtherProgram) {
  const Outcome outcome = run(under({}, {own_program("locking"), "mutexes"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.report.threads, "serial");
}

TEST_F(Auto, ChoosesSerialAndNamesAnAtomicThatNoAgentSees) {
  const Outcome outcome = run(under({}, {own_program("unseen")}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.report.threads, "serial");
  EXPECT_THAT(outcome.err, HasSubstr(own_program("unseen")));
  EXPECT_THAT(outcome.err, HasSubstr("unseen.c:7"));
}

TEST(WithoutRuntime, AutoChoosesSerial) {
  const Outcome outcome = run({.command = {own_program("atomics"), "c11"}, .mvee = Words{}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.report.threads, "serial");
}

TEST(WithoutRuntime, AskingForClocksIsRefused) {
  const Outcome outcome =
      run({.command = {own_program("atomics"), "c11"}, .mvee = Words{"--threads", "clocks"}});
  EXPECT_EQ(outcome.status, 125) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("scripts/runtime"));
}

}  // namespace
}  // namespace mvee::test
