// A divergence can be understood from its message and its report, whichever monitor finds it.
#include <algorithm>
#include <csignal>

#include "syscalls/abi/isa.h"
#include "tests/e2e/debug_support.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {
namespace {

class Message : public testing::TestWithParam<Route> {
 protected:
  static Outcome diverge(const std::string& name, const std::string& which, Words options = {}) {
    Outcome outcome = run(scenario(name, which, GetParam(), std::move(options)));
    EXPECT_EQ(outcome.status, 122) << outcome;
    return outcome;
  }

  // Gives a scenario of trusting.c an address that is right in the leader alone.
  static Outcome mislead(const std::string& which) {
    return run_with_image_address(Scratch(), scenario("trusting", which, GetParam()));
  }
};

TEST_P(Message, ShowsCallBytesPlaceAndHistory) {
  const Outcome outcome = diverge("leaks", "over_read");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("diverged at write(1, buf, 24): buf differs from byte 21\n"),
                    ContainsRegex("variant 0 .*letters.*variant 1 .*letters"),
                    HasSubstr("is a static address, in static_object"),
                    ContainsRegex("both in .*over_read \\(leaks.c:[0-9]+\\).*<- main"),
                    HasSubstr("Nothing was written.")));

  const Json divergence = first_divergence(outcome);
  const bool is_in_process = GetParam() == Route::InProcess;
  EXPECT_EQ(divergence["in_process"], is_in_process);
  EXPECT_THAT(divergence["recent_calls"].back().get<std::string>(),
              testing::StartsWith(is_in_process ? "close(3) = 0" : "munmap("));
  for (const Json& variant : divergence["variants"]) {
    EXPECT_THAT(functions_of(variant), HasSubstr("write over_read run_scenario main "));
    EXPECT_EQ(variant["backtrace"][1]["file"], "leaks.c");
    EXPECT_GT(variant["backtrace"][1]["line"], 0);
  }
  if (is_in_process) {
    EXPECT_THAT(divergence["replication_buffer"].dump(),
                ContainsRegex("variant 1 has read up to here.*call write\\(1, "));
  }
}

TEST_P(Message, NamesTheKindOfAddress) {
  for (const std::string kind : {"code", "library", "static", "heap", "stack"}) {
    const Json divergence = first_divergence(diverge("leaks", kind, {"-N", "3"}));
    EXPECT_EQ(divergence["kind"], "address");
    EXPECT_THAT(divergence["hint"].get<std::string>(), HasSubstr("a " + kind + " address"));
  }
}

TEST_P(Message, RecognisesAnAddressInText) {
  EXPECT_THAT(diverge("leaks", "path").report.divergences.at(0).hint, HasSubstr("hexadecimal"));
  EXPECT_THAT(diverge("debuggee", "decimal").report.divergences.at(0).hint, HasSubstr("decimal"));
}

TEST_P(Message, TellsLeftoversPlacesAndHashesFromDisclosure) {
  EXPECT_EQ(first_divergence(diverge("debuggee", "padding"))["kind"], "uninitialised");
  EXPECT_EQ(first_divergence(diverge("debuggee", "place"))["kind"], "place");
  const Json hash = first_divergence(diverge("debuggee", "hash"));
  EXPECT_EQ(hash["kind"], "derived");
  EXPECT_THAT(hash["hint"].get<std::string>(), HasSubstr("--layout code"));
}

TEST_P(Message, ShowsBothBranchesOfDifferentControlFlow) {
  const Outcome outcome = mislead("different_calls");
  EXPECT_EQ(first_divergence(outcome)["kind"], "control-flow");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("variant 0  calls write(1, \"harm\\n\", 5)"),
                                 HasSubstr("variant 1  calls mkdir(\"other\", 0755)"),
                                 ContainsRegex("0 in .*do_harm.*1 in .*make_different_calls")));
}

TEST_P(Message, ShowsRegistersAndInstructionOfACrash) {
  const Outcome outcome = mislead("leader_crashes");
  const bool is_x86 = syscalls::abi::kNativeIsa == syscalls::abi::Isa::X86;
  const std::string pc = is_x86 ? "rip" : "pc";
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("crashes with SIGILL"),
                    HasSubstr(is_x86 ? "instruction: ud2" : "instruction: .inst 0x00000000"),
                    ContainsRegex(pc + " +[0-9a-f]{16}"), HasSubstr("one-sided")));
  const Json leader = first_divergence(outcome)["variants"][0];
  EXPECT_EQ(leader["registers"][pc], leader["backtrace"][0]["address"]);
}

TEST_P(Message, TracesAWildCallToItsCallerAndItsTarget) {
  const Json follower = first_divergence(mislead("call"))["variants"][1];
  EXPECT_THAT(functions_of(follower), testing::StartsWith("? call_through_address "));
  EXPECT_THAT(follower["meaning"].get<std::string>(), ContainsRegex("in variant 0, .* do_harm"));
}

TEST_P(Message, CrossesASignalFrame) {
  EXPECT_THAT(diverge("debuggee", "handler").err,
              ContainsRegex("print_in_handler.*<signal handler called>.*leak_beneath_signal"));
}

TEST_P(Message, SurvivesASmashedStack) {
  const Json leader = first_divergence(diverge("debuggee", "smashed"))["variants"][0];
  EXPECT_THAT(functions_of(leader), testing::EndsWith("write leak_with_smashed_stack ? "));
}

TEST_P(Message, NamesAMappingThatOthersCanWrite) {
  EXPECT_THAT(diverge("debuggee", "shared_file").report.divergences.at(0).hint,
              ContainsRegex("shares a mapping of /memfd:board"));
}

TEST_P(Message, TellsTheTruthUnderTheExecutionPolicy) {
  const Outcome outcome = diverge("leaks", "heap", {"--policy", "execution"});
  const bool ran_ahead = GetParam() == Route::InProcess;
  EXPECT_TRUE(ran_ahead || outcome.out.empty());
  EXPECT_EQ(outcome.report.divergences.at(0).effect_performed, ran_ahead);
  EXPECT_THAT(outcome.err, HasSubstr(ran_ahead ? "may have left" : "Nothing was written"));
}

TEST_P(Message, GivesTheFollowersPlaceIfTheLeaderRanAhead) {
  const Outcome outcome = diverge("debuggee", "look_up");
  const Json divergence = first_divergence(outcome);
  EXPECT_EQ(divergence["call"], "access");
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(functions_of(divergence["variants"][1]), HasSubstr("access look_up_address"));
  if (divergence["variants"][0].contains("ran_ahead")) {
    EXPECT_THAT(outcome.err, HasSubstr("The leader had run ahead"));
  } else {
    EXPECT_THAT(functions_of(divergence["variants"][0]), HasSubstr("look_up_address"));
  }
}

TEST_P(Message, NamesAVariantThatWasKilled) {
  const Scratch scratch;
  Process process(scratch, scenario("debuggee", "spin", GetParam()));
  const pid_t leader = std::stoi(process.read_line());
  for (const pid_t pid : variants_of(leader, process.pid())) {
    if (pid != leader) kill(pid, SIGKILL);
  }
  EXPECT_THAT(process.finish().err, AllOf(HasSubstr("variant 1  was killed by SIGKILL"),
                                          ContainsRegex("0 in .*spin_until_told")));
}

INSTANTIATE_TEST_SUITE_P(, Message, routes({Route::Ptrace, Route::InProcess}), ParameterName());

TEST(Terminal, GetsNoControlCharacterFromDataOrNames) {
  const Scratch scratch;
  const std::string name = "a\033]0;title\a\xc2\x9b";
  scratch.write(name, read_file(program("debuggee")), 0777);
  const Outcome outcome =
      run(scratch, {.command = {"./" + name, "escapes"}, .mvee = Words{"--log", "log"}});
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr(R"(a\x1b]0;title\x07\xc2\x9b)"), HasSubstr(R"("\x1b[2J\x07\x9b0x)")));
  EXPECT_THAT(outcome.err, has_no_control_characters());
  EXPECT_THAT(outcome.report.text, has_no_control_characters());
  EXPECT_THAT(scratch.read("log"), has_no_control_characters());
}

TEST(StrippedProgram, IsShownByOffsets) {
  const Scratch scratch;
  ASSERT_EQ(run(scratch, {.command = {"strip", "-o", "bare", program("leaks")}}).status, 0);
  EXPECT_THAT(run(scratch, {.command = {"./bare", "heap"}, .mvee = Words{}}).err,
              ContainsRegex("<- bare\\+0x[0-9a-f]+"));
}

TEST(Report, KeepsAHundredDivergences) {
  const Outcome outcome =
      run(shell("for i in $(seq 103); do " + program("leaks") + " static; done 2>/dev/null",
                {"--ipmon", "off"}));
  EXPECT_EQ(outcome.report.divergences.size(), 100U);
  EXPECT_EQ(Json::parse(outcome.report.text)["divergences_omitted"], 3);
}

using Tolerate = testing::TestWithParam<Route>;

TEST_P(Tolerate, LetsTheLeadersBytesThroughAndReportsAGap) {
  EXPECT_EQ(run(scenario("debuggee", "log", GetParam())).status, 122);
  for (const char* target : {"app.log", "3"}) {
    const Scratch scratch;
    const Outcome outcome =
        run(scratch, scenario("debuggee", "log", GetParam(), {"--tolerate", target}));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, "harmless\n");
    EXPECT_EQ(std::ranges::count(scratch.read("app.log"), '\n'), 50);
    EXPECT_THAT(outcome.err, is_message_about("uncompared"));
    EXPECT_THAT(outcome.report.gap_codes(), testing::ElementsAre("tolerated"));
  }
}

TEST_P(Tolerate, LetsTheLengthsDiffer) {
  const Scratch scratch;
  Invocation invocation = scenario("debuggee", "log", GetParam(), {"--tolerate", "app.log"});
  invocation.environment = {"UNEVEN=1"};
  EXPECT_EQ(run(scratch, invocation).status, 0);
  EXPECT_EQ(std::ranges::count(scratch.read("app.log"), '\n'), 50);
}

TEST_P(Tolerate, CoversNoOtherFile) {
  const Scratch scratch;
  Invocation invocation = scenario("debuggee", "log", GetParam(), {"--tolerate", "app.log"});
  invocation.environment = {"THEN_LEAK=1"};
  EXPECT_EQ(run(scratch, invocation).status, 122);
  EXPECT_EQ(scratch.read("other"), "");
}

INSTANTIATE_TEST_SUITE_P(, Tolerate, all_routes(), ParameterName());

}  // namespace
}  // namespace mvee::test
