// --log shows every call once, in order, whichever monitor has handled it.
#include <algorithm>

#include "tests/e2e/debug_support.h"

namespace mvee::test {
namespace {

std::string log_of(const std::string& script, const char* name = "log", Words options = {}) {
  const Scratch scratch;
  options.insert(options.end(), {"--log", name});
  const Outcome outcome = run(scratch, shell(script, options));
  EXPECT_EQ(outcome.err, "");
  return scratch.read(name);
}

TEST(Log, HasLinesInTheMannerOfStrace) {
  const std::string log = log_of(
      "trap : USR1; echo hello > note; /bin/cat note missing 2>/dev/null; kill -USR1 $$; exit 3");
  for (const char* line : {
           R"(\* openat\(AT_FDCWD, "note", 0x241, 0666\) = 3)",
           R"(\* write\(1, "hello\\n", 6\) = 6)",
           R"(\* \+\+\+ started by [0-9]+ \+\+\+)",
           R"(\* execve\("/bin/cat", \["/bin/cat", "note", "missing"\], .*\) = 0)",
           R"(\* read\(3, "hello\\n", [0-9]+\) = 6)",
           R"(\* openat\(AT_FDCWD, "missing", [^)]*\) = -1 ENOENT)",
           R"(1 brk\(NULL\) = 0x[0-9a-f]+)",
           R"(\* --- SIGUSR1 from [0-9]+ ---)",
           R"(\* exit_group\(3\) = \?)",
           R"(\* \+\+\+ exited with 3 \+\+\+)",
       }) {
    EXPECT_THAT(log, ContainsRegex(std::string("\n[0-9]+\\.[0-9]{6} [0-9]+ ") + line));
  }
}

// That many calls go round the replication buffer more than once.
TEST(Log, MissesNoCallInEitherMonitor) {
  for (const auto& [level, count] : {std::pair{"off", 300}, {"full", 5000}}) {
    const auto events = events_in(
        log_of("exec dd if=/dev/zero of=/dev/null status=none bs=3 count=" + std::to_string(count),
               "log.jsonl", {"--ipmon", level}));
    std::string order;
    int in_process = 0;
    double time = 0;
    for (const Json& event : events) {
      if (event["event"] != "call" || event["result"] != 3) continue;
      if (event["call"] != "read" && event["call"] != "write") continue;
      order += event["call"].get<std::string>()[0];
      in_process += event["in_process"] ? 1 : 0;
      ASSERT_EQ(event["arguments"][1], R"("\0\0\0")") << event;
      ASSERT_GE(event["time"], time) << event;
      time = event["time"];
    }
    EXPECT_EQ(std::ssize(order), 2 * count) << level;
    EXPECT_EQ(std::ranges::adjacent_find(order), order.end()) << level;
    EXPECT_EQ(in_process > count, level == std::string("full"));
  }
}

TEST(Log, EndsWithTheDivergence) {
  const Scratch scratch;
  run(scratch, scenario("leaks", "heap", Route::InProcess, {"--log", "log"}));
  EXPECT_THAT(
      scratch.read("log"),
      ContainsRegex("!!! diverged at write.*1 !!! calls write.*leak_heap.*killed by SIGKILL"));
}

TEST(Log, OrReportThatCannotBeWrittenFailsBeforeTheProgramStarts) {
  for (const std::string what : {"log", "report"}) {
    const Scratch scratch;
    const Outcome outcome =
        run(scratch, {.command = {mvee_binary(), "--" + what, "missing/file", "touch", "ran"}});
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.err, is_message_about("cannot write the " + what + " missing/file"));
    EXPECT_FALSE(scratch.has("ran"));
  }
}

TEST(Log, OnAFullDiskLeavesTheProgramRunningButFailsTheRun) {
  const Outcome outcome = run({.command = {"echo", "hi"}, .mvee = Words{"--log", "/dev/full"}});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_EQ(outcome.report.result, "error");
  EXPECT_EQ(outcome.out, "hi\n");
  EXPECT_THAT(outcome.err, is_message_about("No space left"));
}

}  // namespace
}  // namespace mvee::test
