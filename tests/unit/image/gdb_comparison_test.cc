// gdb and the symbolizer each watch the same program crash, and must see the same frames.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "tests/unit/image/crashed_program.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

// gdb also infers frames that a tail call has removed from the stack. Those are left out.
constexpr std::string_view kListFrames = R"(
frame = gdb.newest_frame()
while frame:
    place = frame.find_sal()
    if frame.type() == gdb.SIGTRAMP_FRAME:
        print("frame\t<signal>\t\t0")
    elif frame.type() != gdb.TAILCALL_FRAME:
        path = place.symtab.filename if place.symtab else ""
        print("frame", frame.name() or "", path, place.line, sep="\t")
    frame = frame.older()
)";

// gdb spells scopes and template arguments from the debug information, and the symbolizer from
// the mangled name, so only the function's own name is compared.
std::string own_name(std::string_view function) {
  std::string bare;
  int depth = 0;
  for (size_t i = 0; i < function.size(); ++i) {
    const char letter = function[i];
    const bool is_arrow = letter == '>' && i > 0 && function[i - 1] == '-';
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) bare += letter;
    if ((letter == '>' && !is_arrow) || letter == ')') --depth;
  }
  if (bare.ends_with(" const")) bare.resize(bare.size() - 6);
  while (bare.ends_with("::")) bare.resize(bare.size() - 2);
  bare = bare.substr(bare.find_last_of(": ") + 1);
  return bare.find("{closure") == std::string::npos ? bare : "{closure}";
}

// Without debug information, or in assembly, each picks its own among a function's aliases.
std::string summary(std::string_view function, const std::string& file, uint64_t line) {
  if (line == 0) return function.empty() ? "unknown" : function == "<signal>" ? "signal" : "symbol";
  const std::string place = file.substr(file.rfind('/') + 1) + ":" + std::to_string(line);
  return file.ends_with(".S") ? place : own_name(function) + " " + place;
}

std::vector<std::string> frames_by_gdb(const std::string& path, const std::string& argument) {
  const ScratchFolder folder;
  const std::string script =
      folder.write("frames.py", std::vector<uint8_t>(kListFrames.begin(), kListFrames.end()));
  std::istringstream lines(
      output_of("gdb -batch -nx -iex 'set auto-load off' -iex 'set debuginfod enabled off'"
                " -ex 'set backtrace past-main on' -ex 'handle SIGUSR1 nostop pass' -ex run -x " +
                script + " --args " + path + " " + argument + " 2>&1"));
  std::vector<std::string> frames;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::array<std::string, 4> field;
    for (std::string& text : field) std::getline(fields, text, '\t');
    if (field[0] == "frame") frames.push_back(summary(field[1], field[2], std::stoull(field[3])));
  }
  return frames;
}

class LikeGdb : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("gdb")) GTEST_SKIP() << "gdb is not installed";
  }

  static std::vector<Frame> expect_same_frames(const std::string& path,
                                               const std::string& argument = "") {
    auto frames = CrashedProgram(path, argument).backtrace();
    std::vector<std::string> ours;
    ours.reserve(frames.size());
    for (const Frame& frame : frames) {
      ours.push_back(frame.is_signal_frame ? summary("<signal>", "", 0)
                                           : summary(frame.function, frame.file, frame.line));
    }
    const auto join = [](const std::vector<std::string>& lines) {
      std::string text;
      for (const std::string& line : lines) text += line + "\n";
      return text;
    };
    EXPECT_EQ(join(ours), join(frames_by_gdb(path, argument))) << path << " " << argument;
    EXPECT_GE(frames.size(), 4U);
    return frames;
  }
};

auto has_function(const std::string& name) {
  return testing::Contains(testing::Field(&Frame::function, name));
}

TEST_F(LikeGdb, OptimisedC) {
  for (const char* name : {"frames_dwarf5", "frames_dwarf4", "frames_debug_frame"}) {
    const auto frames = expect_same_frames(program(name), "sort");
    EXPECT_THAT(frames, has_function("inner"));
    EXPECT_THAT(frames, has_function("main"));
  }
}

TEST_F(LikeGdb, StaticProgram) { expect_same_frames(program("frames_static"), "sort"); }

TEST_F(LikeGdb, SecondThread) { expect_same_frames(program("frames_dwarf5"), "thread"); }

TEST_F(LikeGdb, HandlerOnItsOwnStack) {
  EXPECT_THAT(expect_same_frames(program("frames_dwarf5"), "signal"), has_function("interrupt"));
}

TEST_F(LikeGdb, CallThroughAWildPointer) { expect_same_frames(program("frames_dwarf5"), "wild"); }

TEST_F(LikeGdb, InsideLibc) {
  if (!find_separate_debug_file({open_object(kLibc), kLibc}, kSystemDebugRoot)) {
    GTEST_SKIP() << "libc6-dbg is not installed";
  }
  for (const char* how : {"printf", "abort"}) {
    const auto frames = expect_same_frames(program("frames_dwarf5"), how);
    EXPECT_THAT(frames.at(0).object, testing::EndsWith("libc.so.6"));
    EXPECT_NE(frames.at(0).line, 0U);
  }
}

TEST_F(LikeGdb, OptimisedCxx) {
  for (const char* name : {"shapes_dwarf5", "shapes_dwarf4"}) {
    const auto frames = expect_same_frames(program(name));
    EXPECT_THAT(frames, has_function("shapes::apply<int>"));
    EXPECT_THAT(frames, has_function("shapes::(anonymous namespace)::Square::side"));
  }
}

TEST_F(LikeGdb, OptimisedRustInBothManglings) {
  if (!is_installed("rustc")) GTEST_SKIP() << "rustc is not installed";
  const ScratchFolder folder;
  for (const std::string option : {"", "-C symbol-mangling-version=v0"}) {
    output_of("rustc -O -g " + option + " -o " + folder.path("ledger") + " " +
              program("ledger.rs"));
    EXPECT_THAT(expect_same_frames(folder.path("ledger")), has_function("ledger::ledger::store"));
  }
}

}  // namespace
}  // namespace mvee::image
