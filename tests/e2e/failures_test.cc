// mvee's own ways out: each has its status, a message that names the cause, and a report.
#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>

#include "ghumvee/base/error.h"
#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/failing_calls.h"

namespace mvee::test {
namespace {

void expect_refusal(const Outcome& outcome, int status, const std::string& cause) {
  EXPECT_EQ(outcome.status, status) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, is_message_about(cause));
}

void expect_report(const Outcome& outcome, const std::string& result, int exit_status) {
  SCOPED_TRACE(outcome);
  EXPECT_EQ(outcome.report.schema, 1);
  EXPECT_EQ(outcome.report.result, result);
  EXPECT_EQ(outcome.report.exit_status, exit_status);
  EXPECT_EQ(outcome.report.mode, 0600U);
}

TEST(BadProgram, IsNamedWithItsCause) {
  const std::string binary = read_file("/bin/true");
  std::string narrow = binary;
  narrow[EI_CLASS] = ELFCLASS32;
  const Scratch scratch;
  scratch.write("plain", binary, 0644);
  scratch.write("hidden", binary, 0111);
  scratch.write("short", binary.substr(0, binary.size() / 2), 0755);
  scratch.write("narrow", narrow, 0755);
  scratch.write("windows", "#!/bin/sh\r\n", 0755);
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"no-such-program", 127, "not found"},
      {"./missing", 127, "No such file"},
      {"./plain", 126, "not executable"},
      {"./hidden", 126, "not readable"},
      {"./short", 126, "truncated"},
      {"./narrow", 126, "32-bit"},
      {"./windows", 127, "CRLF"},
      {"/tmp", 126, "directory"},
  };
  for (const auto& [name, status, cause] : cases) {
    const Outcome outcome =
        run(scratch, {.command = {name}, .mvee = Words{}, .user = User::Ordinary});
    expect_refusal(outcome, status, cause);
    expect_report(outcome, "error", status);
  }
}

TEST(BadProgram, ThatOnlyExecRefusesIsNamedToo) {
  const Scratch scratch;
  scratch.write("busy", read_file("/bin/true"), 0755);
  const Outcome outcome = run(scratch, {.command = {"./busy"}, .mvee = Words{}, .prepare = [] {
                                          check(open("busy", O_WRONLY), "open");
                                        }});
  expect_refusal(outcome, 126, "Text file busy");
  expect_report(outcome, "error", 126);
}

TEST(BadUsage, IsNamedWithItsCause) {
  expect_refusal(run({.command = {mvee_binary()}}), 125, "no program");
  expect_refusal(run(shell("echo ran", {"--frobnicate"})), 125, "--frobnicate");
  expect_refusal(run(shell("echo ran", {"-N", "9"})), 125, "1 to 8");
  expect_refusal(run(shell("echo ran", {"-f", "none.toml"})), 125, "none.toml");
}

TEST(Help, GoesToStandardOutput) {
  const Outcome outcome = run({.command = {mvee_binary(), "--help"}});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::HasSubstr("Usage: mvee"));
  EXPECT_EQ(outcome.err, "");
}

// As a container's profile would.
void forbid_ptrace() { fail_call(SYS_ptrace, EPERM); }

TEST(ForbiddenPtrace, IsNamedAndNothingRuns) {
  Invocation invocation = shell("echo ran");
  invocation.prepare = forbid_ptrace;
  const Outcome outcome = run(invocation);
  expect_refusal(outcome, 125, "ptrace");
  expect_report(outcome, "error", 125);
}

TEST(Doctor, FindsThatMveeCanRunHere) {
  const Outcome outcome = run({.command = {mvee_binary(), "doctor"}, .user = User::Ordinary});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("ok +ptrace"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("missing +CAP_SYS_PTRACE.*cannot drop"));
  expect_refusal(run({.command = {mvee_binary(), "doctor", "--xml"}}), 125, "--xml");
}

TEST(Doctor, NamesForbiddenPtraceInJson) {
  const Outcome outcome =
      run({.command = {mvee_binary(), "doctor", "--json"}, .prepare = forbid_ptrace});
  EXPECT_EQ(outcome.status, 125) << outcome;
  const Outcome fields =
      run({.command = {"jq", "-c",
                       "[.can_run, .features.ptrace.obstacle, .features.seccomp.available]"},
           .input = outcome.out});
  EXPECT_EQ(fields.out, "[false,\"Operation not permitted\",true]\n") << fields;
}

TEST(ReportFile, DescribesAnOrdinaryRun) {
  const Outcome outcome = run(shell("exit 3"));
  expect_report(outcome, "exited", 3);
  EXPECT_EQ(outcome.report.variants, 2U);
  EXPECT_EQ(outcome.report.layout, "mirrored");
  EXPECT_EQ(outcome.report.threads, "serial");
  EXPECT_EQ(outcome.report.ipmon, kHasIpmon ? "full" : "off");
  EXPECT_EQ(outcome.report.policy, "disclosure");
  EXPECT_GT(outcome.report.monitored, 0U);
  EXPECT_TRUE(outcome.report.gaps.empty() && outcome.report.divergences.empty()) << outcome;
}

TEST(ReportFile, IsWrittenAfterASignalOrDivergence) {
  expect_report(run(shell("kill $$")), "signalled", 128 + SIGTERM);
  expect_report(run(scenario("leaks", "heap")), "diverged", 122);
}

TEST(ReportFile, ReplacesAnOpenlyReadableFile) {
  const Scratch scratch;
  scratch.write("old.json", std::string(100000, 'x'), 0666);
  EXPECT_EQ(run(scratch, shell("cd /", {"--report", "old.json"})).status, 0);
  const Report report = read_report(scratch.path("old.json"));
  EXPECT_EQ(report.result, "exited");
  EXPECT_EQ(report.mode, 0600U);
}

TEST(ReportFile, StaysValidJsonWithAnOddPath) {
  const Scratch scratch;
  scratch.write("odd\"\xff", read_file(program("hold_not_pie")), 0755);
  const Outcome outcome = run(scratch, {.command = {"./odd\"\xff"}, .mvee = Words{}});
  expect_report(outcome, "exited", 0);
  EXPECT_EQ(outcome.report.gap_codes(), Words{"not-pie"});
}

TEST(ReportFile, ThatCannotBeWrittenFailsBeforeTheProgramStarts) {
  for (const char* path : {"missing/report.json", "."}) {
    expect_refusal(run(shell("echo ran", {"--report", path})), 125, path);
  }
}

TEST(ConfigFile, ReachesTheMonitorAndLosesToFlags) {
  const Scratch scratch;
  scratch.write("mvee.toml", "variants = 3\nipmon = 'off'\n");
  const Outcome outcome = run(scratch, shell("true", {"-f", "mvee.toml", "--ipmon", "base"}));
  EXPECT_EQ(outcome.report.variants, 3U);
  EXPECT_EQ(outcome.report.ipmon, kHasIpmon ? "base" : "off");
}

}  // namespace
}  // namespace mvee::test
