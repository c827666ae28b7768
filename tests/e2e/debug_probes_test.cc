// Breakpoints and watchpoints log a backtrace, and the program goes on unchanged.
#include <set>

#include "tests/e2e/debug_support.h"

namespace mvee::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::SizeIs;
using testing::StartsWith;

// The leader's hits. The follower must have had as many, and the program must run as natively.
std::vector<Json> hits_in(const std::string& which, Words options,
                          Route route = Route::FirstCalls) {
  options.insert(options.end(), {"--log", "log.jsonl"});
  Invocation invocation = scenario("debuggee", which, route, options);
  invocation.environment = {"PLUGIN=" + program("libdebuggee_plugin.so")};
  const Scratch scratch;
  const Outcome outcome = run(scratch, invocation);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.out, run(natively(invocation)).out);

  std::array<std::vector<Json>, 2> hits;
  for (const Json& event : events_in(scratch.read("log.jsonl"))) {
    if (event["event"] == "break" || event["event"] == "watch") {
      hits.at(event["variant"].get<size_t>()).push_back(event);
    }
  }
  EXPECT_EQ(hits[0].size(), hits[1].size());
  return hits[0];
}

Words callers(const std::vector<Json>& hits) {
  Words names;
  for (const Json& hit : hits) names.push_back(functions_of(hit));
  return names;
}

std::string location_for(const std::string& option, const char* code, const char* data) {
  return option == "--watch" ? data : code;
}

using AnyProbe = testing::TestWithParam<std::tuple<std::string, Route>>;

TEST_P(AnyProbe, LogsEachPass) {
  const auto& [option, route] = GetParam();
  EXPECT_THAT(callers(hits_in("ticks", {option, location_for(option, "tick", "counter")}, route)),
              AllOf(SizeIs(3), Each(StartsWith("tick tick_thrice run_scenario main "))));
}

TEST_P(AnyProbe, FollowsThreadsForkAndExec) {
  const auto& [option, route] = GetParam();
  const auto hits =
      hits_in("ticks_everywhere", {option, location_for(option, "tick", "counter")}, route);
  EXPECT_THAT(callers(hits),
              ElementsAre(StartsWith("tick tick_in_thread"), StartsWith("tick start_child"),
                          StartsWith("tick tick_thrice"), testing::_, testing::_));
  std::set<int> tasks;
  for (const Json& hit : hits) tasks.insert(hit["task"].get<int>());
  EXPECT_THAT(tasks, SizeIs(3));
}

TEST_P(AnyProbe, ReachesEveryThreadInALibraryLoadedLater) {
  const auto& [option, route] = GetParam();
  EXPECT_THAT(callers(hits_in(
                  "plugin", {option, location_for(option, "plugin_entry", "plugin_uses")}, route)),
              ElementsAre(StartsWith("plugin_entry use_plugin "),
                          StartsWith("plugin_entry use_plugin_when_told ")));
}

INSTANTIATE_TEST_SUITE_P(, AnyProbe,
                         testing::Combine(testing::Values("--break", "--hardware-break", "--watch"),
                                          routes({Route::Ptrace, Route::InProcess})),
                         ParameterName());

TEST(Break, TakesALineOrAnOffsetAndMayBeRepeated) {
  const Json frame = hits_in("ticks", {"--break", "tick"}).at(0)["backtrace"][0];
  const std::string line = "debuggee.c:" + frame["line"].dump();
  const std::string offset = "debuggee+" + frame["offset"].get<std::string>();
  EXPECT_THAT(hits_in("ticks", {"--break", line}), SizeIs(3));
  EXPECT_THAT(hits_in("ticks", {"--break", offset, "--break", "tick_thrice", "--watch", "counter"}),
              SizeIs(7));
}

TEST(Break, OfBothKindsAtOnePlace) {
  EXPECT_THAT(hits_in("ticks", {"--break", "tick", "--hardware-break", "tick"}), SizeIs(6));
}

TEST(Break, InALibcFunctionThatIpmonTakesOver) {
  EXPECT_THAT(hits_in("ticks", {"--break", "read"}, Route::InProcess), SizeIs(testing::Ge(50)));
}

TEST(Break, LeavesNoTraceOnCallsFaultsRepeatsOrTheProgramsOwnTraps) {
  for (const char* option : {"--break", "--hardware-break"}) {
    EXPECT_THAT(hits_in("awkward", {option, "begins_with_call", option, "begins_with_store", option,
                                    "begins_with_repeat"}),
                SizeIs(3))
        << option;
  }
}

TEST(Break, GoesToStderrWithoutALog) {
  const Outcome outcome =
      run(scenario("debuggee", "ticks", Route::FirstCalls, {"--break", "tick"}));
  EXPECT_EQ(outcome.out, "3\n");
  EXPECT_THAT(outcome.err,
              ContainsRegex("mvee: [0-9.]+ [0-9]+ 1 break tick\n +tick \\(debuggee.c"));
}

TEST(Watch, ShowsTheValueAndTheLineOfTheStore) {
  const Json hit = hits_in("ticks", {"--watch", "counter"}).at(2);
  EXPECT_EQ(hit["text"], "watch counter = 0x3");
  std::istringstream source(read_file(hit["backtrace"][0]["path"]));
  std::string line;
  for (int number = 0; number < hit["backtrace"][0]["line"]; ++number) std::getline(source, line);
  EXPECT_THAT(line, HasSubstr("the watched store"));
}

TEST(Watch, SaysWhenAVariableIsTooLarge) {
  EXPECT_THAT(run(scenario("debuggee", "ticks", Route::FirstCalls, {"--watch", "large"})).err,
              AllOf(HasSubstr("--watch large does not fit"), HasSubstr("watch large = 0x1")));
}

TEST(UnknownLocation, IsAWarningAtTheEndIfALibraryMightHaveHadIt) {
  for (const Words& options : {Words{"--break", "nothing"},
                               {"--break", "nothing.c:1"},
                               {"--break", "counter"},
                               {"--watch", "tick"}}) {
    const Outcome outcome = run(scenario("debuggee", "ticks", Route::FirstCalls, options));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, "3\n");
    EXPECT_THAT(outcome.err, is_message_about(options[1] + " matched no"));
  }
}

TEST(UnknownLocation, IsAnErrorIfOnlyTheProgramCouldHaveHadIt) {
  const Json frame = hits_in("ticks", {"--break", "tick"}).at(0)["backtrace"][0];
  const uint64_t inside_instruction =
      std::stoull(frame["offset"].get<std::string>(), nullptr, 16) + 1;
  for (const auto& [name, location] :
       {std::pair<std::string, std::string>{"hold_static_pie", "nothing"},
        {"debuggee", "debuggee+0x7000000"},
        {"debuggee", "debuggee+" + std::to_string(inside_instruction)}}) {
    const Outcome outcome = run(scenario(name, "ticks", Route::FirstCalls, {"--break", location}));
    EXPECT_EQ(outcome.status, 125);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, is_message_about(location + " matches no code"));
  }
}

}  // namespace
}  // namespace mvee::test
