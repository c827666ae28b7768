// The ways to get an mvee: `meson install`, and scripts/run.
#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

// Build tools need the developer's own search path.
Words tool_environment() { return {std::string("PATH=") + getenv("PATH")}; }

TEST(Install, GivesAnMveeThatNeedsNothingFromTheCheckout) {
  const Scratch scratch;
  const Outcome install = run(scratch, {.command = {"meson", "install", "--no-rebuild", "-C",
                                                    build_directory(), "--destdir", scratch.path()},
                                        .environment = tool_environment()});
  ASSERT_EQ(install.status, 0) << install;

  const std::string installed = scratch.path() + MVEE_INSTALLED_PATH;
  EXPECT_EQ(read_file(installed).find(source_directory() + "/"), std::string::npos);
  const Outcome outcome =
      run(scratch, {.command = {installed, "--report", "report.json", program("loops"), "getppid"},
                    .user = User::Ordinary});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_GT(read_report(scratch.path("report.json")).in_process, 0U);
}

TEST(RunScript, LeavesInputOutputAndStatusToTheProgram) {
  if (build_directory() != source_directory() + "/build") {
    GTEST_SKIP() << "scripts/run would start a second build in build/";
  }
  const std::string script = source_directory() + "/scripts/run";
  const Outcome outcome = run({.command = {script, "-N", "2", "--", "sh", "-c", "cat; exit 3"},
                               .input = "typed",
                               .environment = tool_environment()});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_EQ(outcome.out, "typed");
}

}  // namespace
}  // namespace mvee::test
