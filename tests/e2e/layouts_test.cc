// What each layout keeps apart, read from /proc/PID/maps, for each way to link a program.
#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {
namespace {

// The linker puts an executable that is not position-independent below this.
constexpr uint64_t kFixedImagesEnd = 16 << 20;

// The lines of the mappings that `counts` and that overlap between any two of the processes.
Words overlaps(const std::vector<pid_t>& pids, const std::function<bool(const Mapping&)>& counts) {
  std::vector<Mapping> earlier;
  Words lines;
  for (const pid_t pid : pids) {
    for (const Mapping& mapping : mappings_of(pid)) {
      if (!counts(mapping)) continue;
      for (const Mapping& other : earlier) {
        if (mapping.start < other.end && other.start < mapping.end) lines.push_back(mapping.line);
      }
      earlier.push_back(mapping);
    }
  }
  return lines;
}

void expect_layout(const std::string& layout, const std::vector<pid_t>& variants,
                   const std::string& image, bool movable) {
  if (layout == "identical") {
    for (const pid_t pid : variants) {
      EXPECT_EQ(address_of(image, pid), address_of(image, variants[0]));
    }
    return;
  }
  const auto must_differ = [&](const Mapping& mapping) {
    if (!movable && mapping.end <= kFixedImagesEnd) return false;
    return layout == "mirrored" || mapping.executable;
  };
  EXPECT_THAT(overlaps(variants, must_differ), testing::IsEmpty());
}

// The layout, the program, and whether it is started by exec in a child.
using Layout = testing::TestWithParam<std::tuple<std::string, std::string, std::string>>;

TEST_P(Layout, HoldsInTheMaps) {
  const auto& [layout, kind, start] = GetParam();
  const bool movable = kind != "hold_static" && kind != "hold_not_pie";
  const std::string image = program(kind == "script" ? "hold" : kind);
  const Scratch scratch;
  scratch.write("script", "#!" + image + "\n", 0755);
  const std::string path = kind == "script" ? "./script" : image;

  Process process(scratch,
                  {.command = start == "first" ? Words{path} : Words{"sh", "-c", path + "; exit"},
                   .mvee = Words{"-N", "3", "--layout", layout},
                   .user = User::Ordinary});
  const std::vector<pid_t> variants = variants_of(std::stoi(process.read_line()), process.pid());
  ASSERT_EQ(variants.size(), 3U);
  expect_layout(layout, variants, image, movable);

  const Outcome outcome = process.finish();
  SCOPED_TRACE(outcome);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.report.layout, layout);
  // Nothing is asked to move under the identical layout, so nothing falls short.
  const bool has_gap = !movable && layout != "identical";
  ASSERT_EQ(outcome.report.gap_codes(), has_gap ? Words{"not-pie"} : Words{});
  if (has_gap) {
    EXPECT_EQ(outcome.report.gaps[0].path, image);
  }
  if (has_gap && start == "first") {
    EXPECT_THAT(outcome.err, is_message_about(image));
  } else {
    EXPECT_EQ(outcome.err, "");
  }
}

INSTANTIATE_TEST_SUITE_P(, Layout,
                         testing::Combine(testing::Values("mirrored", "code", "identical"),
                                          testing::Values("hold", "hold_static", "hold_static_pie",
                                                          "hold_not_pie", "script"),
                                          testing::Values("first", "in_child")),
                         ParameterName());

TEST(MirroredLayout, KeepsEightVariantsApart) {
  const Scratch scratch;
  Process process(scratch, {.command = {program("hold")}, .mvee = Words{"-N", "8"}});
  const std::vector<pid_t> variants = variants_of(std::stoi(process.read_line()), process.pid());
  ASSERT_EQ(variants.size(), 8U);
  expect_layout("mirrored", variants, program("hold"), true);
  EXPECT_EQ(process.finish().status, 0);
}

TEST(MirroredLayout, IsDrawnAfreshAtEveryExec) {
  const Scratch scratch;
  const std::string hold = program("hold");
  Process process(scratch, shell(hold + "; " + hold));
  const uint64_t first = address_of(hold, std::stoi(process.read_line()));
  process.send("\n");
  EXPECT_NE(address_of(hold, std::stoi(process.read_line())), first);
  EXPECT_EQ(process.finish().status, 0);
}

int status_of_leak(const std::string& kind, const std::string& layout) {
  return run({.command = {program("leaks"), kind}, .mvee = Words{"--layout", layout}}).status;
}

TEST(CodeLayout, MovesOnlyImages) {
  for (const char* kind : {"code", "library"}) EXPECT_EQ(status_of_leak(kind, "code"), 122) << kind;
  for (const char* kind : {"heap", "mapping"}) EXPECT_EQ(status_of_leak(kind, "code"), 0) << kind;
}

TEST(CodeLayout, RunsAProgramThatHashesHeapPointers) {
  const Outcome outcome =
      run({.command = {"perl", "-e", "my %h = map { [] => $_ } 1 .. 50; print join ' ', values %h"},
           .mvee = Words{"--layout", "code"}});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(IdenticalLayout, MovesNothing) {
  for (const char* kind : {"code", "library", "static", "heap", "stack", "mapping"}) {
    EXPECT_EQ(status_of_leak(kind, "identical"), 0) << kind;
  }
}

TEST(RequirePie, RefusesAnExecutableThatCannotBeMoved) {
  for (const char* name : {"hold_not_pie", "hold_static"}) {
    const Outcome outcome = run({.command = {program(name)}, .mvee = Words{"--require-pie"}});
    EXPECT_EQ(outcome.status, 126) << outcome;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, is_message_about("--require-pie"));
  }
}

TEST(RequirePie, HoldsForLaterProgramsToo) {
  const Outcome outcome =
      run(shell(program("hold_not_pie") + " || echo refused", {"--require-pie"}));
  EXPECT_EQ(outcome.out, "refused\n") << outcome;
}

TEST(RequirePie, AcceptsAStaticPie) {
  EXPECT_EQ(run({.command = {program("hold_static_pie")}, .mvee = Words{"--require-pie"}}).status,
            0);
}

}  // namespace
}  // namespace mvee::test
