#include "ghumvee/image/symbolizer.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "tests/unit/image/crashed_program.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::StartsWith;

// The functions of the program itself, without those of libc.
std::string own_functions(const std::vector<Frame>& frames) {
  std::string names;
  for (const Frame& frame : frames) {
    if (!frame.object.ends_with("libc.so.6")) names += frame.function + " ";
  }
  return names;
}

std::vector<std::string> texts(const std::vector<Frame>& frames) {
  std::vector<std::string> result;
  result.reserve(frames.size());
  for (const Frame& frame : frames) result.push_back(to_string(frame));
  return result;
}

constexpr const char* kSortFrames = "crash inner outer realigned compare sort main _start ";

TEST(Backtrace, MarksInlinedFrames) {
  const auto frames = CrashedProgram(program("frames_dwarf5"), "sort").backtrace();
  ASSERT_EQ(own_functions(frames), kSortFrames);
  EXPECT_THAT(to_string(frames[0]), MatchesRegex(R"(crash \(frames\.c:[0-9]+\))"));
  EXPECT_TRUE(!frames[0].is_inlined && frames[1].is_inlined && frames[2].is_inlined &&
              !frames[3].is_inlined);
  EXPECT_EQ(frames[1].address, frames[3].address);
}

TEST(Backtrace, FollowsFramePointersWhereThereAreNoTables) {
  const auto frames = CrashedProgram(program("frames_frame_pointers"), "recurse").backtrace();
  EXPECT_THAT(own_functions(frames), StartsWith("crash recurse recurse recurse "));
}

TEST(Backtrace, EndsAtItsDepth) {
  EXPECT_EQ(CrashedProgram(program("frames_dwarf5"), "recurse").backtrace().size(),
            Symbolizer::kDefaultDepth);
}

TEST(Backtrace, CrossesASignalFrameThatHasNoTable) {
  const auto frames = CrashedProgram(program("frames_dwarf5"), "bare-signal").backtrace();
  EXPECT_THAT(own_functions(frames), HasSubstr("interrupt main"));
  EXPECT_EQ(to_string(frames.at(4)), "<signal handler called>");
}

TEST(Backtrace, ShowsWhoCalledAWildPointer) {
  const auto frames = CrashedProgram(program("frames_dwarf5"), "wild").backtrace();
  EXPECT_EQ(to_string(frames.at(0)), "0x1234560");
  EXPECT_EQ(own_functions(frames), " call_wild main _start ");
}

TEST(Backtrace, EndsWhereTheStackIsSmashed) {
  EXPECT_THAT(texts(CrashedProgram(program("frames_dwarf5"), "smash").backtrace()),
              ElementsAre(StartsWith("crash"), StartsWith("smash"), "0x4141414141414141"));
}

TEST(Backtrace, ReadsAnImageThatHasNoFile) {
  const auto frames = CrashedProgram(program("frames_dwarf5"), "vdso").backtrace();
  EXPECT_EQ(frames.at(0).object, "[vdso]");
  EXPECT_THAT(own_functions(frames), HasSubstr("main _start"));
}

TEST(Backtrace, SeesThroughATrampoline) {
  CrashedProgram crashed(program("frames_dwarf5"), "sort");
  const auto expected = texts(crashed.backtrace());
  const auto pc = std::exchange(crashed.registers[kPcColumn], 0x5000);
  crashed.space.original_address = [pc](uint64_t at) { return at == 0x5000 ? pc : std::nullopt; };
  EXPECT_EQ(texts(crashed.backtrace()), expected);
}

TEST(Backtrace, IsTheSameFromSeveralThreads) {
  const CrashedProgram crashed(program("shapes_dwarf5"));
  Symbolizer symbolizer;
  std::array<std::vector<std::string>, 4> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (auto& result : results) {
      threads.emplace_back(
          [&] { result = texts(symbolizer.backtrace(crashed.registers, crashed.space)); });
    }
  }
  EXPECT_THAT(results, testing::Each(texts(crashed.backtrace())));
}

// Each test reshapes a copy of a program, as packaging does.
class DebugFiles : public testing::Test {
 protected:
  void prepare(const std::string& name, const std::string& commands) {
    ASSERT_EQ(output_of(fmt::format("cd {} && cp {} app && {} && echo done", folder_.path(),
                                    program(name), commands)),
              "done\n");
  }

  std::vector<Frame> backtrace() {
    return CrashedProgram(folder_.path("app"), "sort").backtrace(folder_.path("root"));
  }

  void expect_full_information() {
    const auto frames = backtrace();
    EXPECT_THAT(own_functions(frames), StartsWith("crash inner outer realigned compare "));
    EXPECT_THAT(frames.at(2).file, testing::EndsWith("programs/frames.c"));
  }

  static constexpr const char* kSplit = "objcopy --only-keep-debug app app.debug && strip app";
  ScratchFolder folder_;
};

TEST_F(DebugFiles, StrippedObjectGivesOffsets) {
  prepare("frames_dwarf5", "strip app");
  const auto frames = backtrace();
  const auto named = CrashedProgram(program("frames_dwarf5"), "sort").backtrace();
  EXPECT_EQ(to_string(frames.at(0)), fmt::format("app+{:#x}", named.at(0).offset));
  EXPECT_EQ(frames.back().offset, named.back().offset);
}

TEST_F(DebugFiles, SymbolsAloneGiveFunctions) {
  prepare("frames_dwarf5", "strip --strip-debug app");
  EXPECT_THAT(to_string(backtrace().at(1)), StartsWith("realigned (app+0x"));
}

TEST_F(DebugFiles, CompressedSections) {
  prepare("frames_debug_frame", "objcopy --compress-debug-sections=zlib app");
  ASSERT_TRUE(open_object(folder_.path("app"))->layout().section(".debug_info")->compressed);
  expect_full_information();
}

TEST_F(DebugFiles, WithoutAnAddressIndex) {
  prepare("frames_dwarf5", "objcopy --remove-section=.debug_aranges app");
  expect_full_information();
}

TEST_F(DebugFiles, ByBuildId) {
  prepare("frames_debug_frame",
          kSplit + std::string(R"( && id=$(readelf -n app | sed -n 's,.*Build ID: \(..\),\1/,p') &&
                                  install -D app.debug root/.build-id/$id.debug)"));
  expect_full_information();
}

TEST_F(DebugFiles, ByLinkInEachPlace) {
  for (const char* place : {".", ".debug", "root/$PWD"}) {
    prepare("frames_dwarf4",
            fmt::format("rm -rf .debug root && {0} && objcopy --add-gnu-debuglink=app.debug app && "
                        "mv app.debug moved && mkdir -p {1} && mv moved {1}/app.debug",
                        kSplit, place));
    expect_full_information();
  }
}

TEST_F(DebugFiles, ByLinkOnlyWithTheRightChecksum) {
  prepare("frames_static", kSplit + std::string("&& objcopy --add-gnu-debuglink=app.debug app"));
  expect_full_information();
  output_of("echo >> " + folder_.path("app.debug"));
  EXPECT_THAT(to_string(backtrace().at(0)), StartsWith("app+0x"));
}

TEST_F(DebugFiles, ALinkToAPipeIsPassedOver) {
  prepare("frames_dwarf5", kSplit + std::string("&& objcopy --add-gnu-debuglink=app.debug app && "
                                                "rm app.debug && mkfifo app.debug"));
  EXPECT_THAT(to_string(backtrace().at(0)), StartsWith("app+0x"));
}

TEST_F(DebugFiles, SharedWithOtherObjectsByDwz) {
  if (!is_installed("dwz")) GTEST_SKIP() << "dwz is not installed";
  for (const char* name : {"frames_dwarf4", "frames_dwarf5"}) {
    prepare(name, "cp app twin && dwz -m common app twin");
    ASSERT_NE(open_object(folder_.path("app"))->layout().section(".gnu_debugaltlink"), nullptr);
    expect_full_information();
  }
}

TEST(Damage, ToDebugInformationLeavesAShortBacktrace) {
  CrashedProgram crashed(program("frames_debug_frame"), "sort");
  const std::string path = crashed.backtrace().at(0).object;
  const auto intact = open_object(path);
  std::shared_ptr<const Object> damaged;
  for (Mapping& mapping : crashed.space.mappings) {
    if (mapping.path == path) mapping.object = [&damaged] { return damaged; };
  }

  std::mt19937 random(4);
  size_t with_lines = 0;
  size_t without_lines = 0;
  for (const char* name : {".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists",
                           ".debug_aranges", ".debug_str", ".debug_frame", ".symtab"}) {
    for (int round = 0; round < 60; ++round) {
      damaged = Object::from_bytes(mutate(*intact, intact->layout().section(name)->bytes, random));
      const auto frames = Symbolizer("/nonexistent").backtrace(crashed.registers, crashed.space);
      ASSERT_FALSE(frames.empty());
      ASSERT_EQ(frames[0].address, crashed.registers[kPcColumn]);
      ASSERT_LE(frames.size(), 4 * Symbolizer::kDefaultDepth);
      ++(frames[0].line != 0 ? with_lines : without_lines);
    }
  }
  EXPECT_GT(with_lines, 100U);
  EXPECT_GT(without_lines, 20U);
}

TEST(Damage, ToTheStackLeavesAShortBacktrace) {
  CrashedProgram crashed(program("frames_dwarf5"), "sort");
  const uint64_t top = crashed.registers[kStackPointerColumn].value();
  std::array<uint64_t, 96> intact{};
  const ReadMemory read = crashed.space.read;
  ASSERT_TRUE(read(top, {reinterpret_cast<uint8_t*>(intact.data()), sizeof(intact)}));
  auto stack = intact;
  crashed.space.read = [&](uint64_t address, std::span<uint8_t> buffer) {
    const Bytes held = slice({reinterpret_cast<uint8_t*>(stack.data()), sizeof(stack)},
                             address - top, buffer.size());
    std::ranges::copy(held, buffer.begin());
    return !held.empty() || read(address, buffer);
  };

  Symbolizer symbolizer("/nonexistent");
  const size_t whole = symbolizer.backtrace(crashed.registers, crashed.space).size();
  std::mt19937_64 random(5);
  size_t shortened = 0;
  for (int round = 0; round < 1000; ++round) {
    stack = intact;
    for (int count = 0; count < 8; ++count) {
      const std::array<uint64_t, 4> words = {0, random(), top + random() % sizeof(stack),
                                             intact[random() % intact.size()]};
      stack[random() % stack.size()] = words[random() % words.size()];
    }
    const auto frames = symbolizer.backtrace(crashed.registers, crashed.space);
    ASSERT_EQ(frames.at(0).function, "crash");
    ASSERT_LE(frames.size(), 3 * whole);
    if (frames.size() < whole) ++shortened;
  }
  EXPECT_GT(shortened, 100U);
}

TEST(Variables, AreNamedAlsoInZeroFilledMemory) {
  for (const char* name : {"frames_dwarf5", "frames_static"}) {
    const CrashedProgram crashed(program(name), "sort");
    const Frame top = crashed.backtrace().at(0);
    const uint64_t bias = top.address - top.offset;
    const auto object = open_object(top.object);
    Symbolizer symbolizer;

    const auto last = symbolizer.variable_at(bias + symbol_named(*object, "table").address + 32767,
                                             crashed.space);
    ASSERT_TRUE(last);
    EXPECT_EQ(last->name, "table");
    EXPECT_EQ(last->offset, 32767U);
    const uint64_t wild = bias + symbol_named(*object, "wild").address;
    EXPECT_EQ(symbolizer.variable_at(wild, crashed.space).value().name, "wild");
    EXPECT_FALSE(symbolizer.variable_at(top.address, crashed.space));
    EXPECT_FALSE(
        symbolizer.variable_at(crashed.registers[kStackPointerColumn].value(), crashed.space));
  }
}

}  // namespace
}  // namespace mvee::image
