#include "ghumvee/image/location.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

DebugInfo info_of(const std::string& path) { return {open_object(path), path}; }

std::vector<Target> find(const DebugInfo& info, const std::string& text) {
  return resolve(parse_location(text), info);
}

Target function(const DebugInfo& info, std::string_view symbol) {
  return {.address = symbol_named(info.object(), symbol).address};
}

TEST(Location, HasThreeForms) {
  using enum Location::Kind;
  EXPECT_EQ(parse_location("src/c++/a.c:41"), (Location{Line, "src/c++/a.c", 41}));
  EXPECT_EQ(parse_location("libstdc++.so.6+0x1f"), (Location{Offset, "libstdc++.so.6", 31}));
  EXPECT_EQ(parse_location("app+31"), (Location{Offset, "app", 31}));
  for (const char* text : {"main", "a::b", "a::operator+", "a.c:", ":4", "a+0x", "a:4x"}) {
    EXPECT_EQ(parse_location(text), (Location{Symbol, text}));
  }
}

TEST(Location, FindsFunctionsAndVariablesOfC) {
  const DebugInfo info = info_of(program("frames_dwarf5"));
  EXPECT_THAT(find(info, "crash"), ElementsAre(function(info, "crash")));
  EXPECT_THAT(find(info, "main"), ElementsAre(function(info, "main"))) << "but not main.cold";
  EXPECT_THAT(find(info, "table"), ElementsAre(Target{symbol_named(info.object(), "table").address,
                                                      32768, SymbolKind::Data}));
  for (const char* text : {"cras", "qsort", "", "(", "<"}) EXPECT_THAT(find(info, text), IsEmpty());
}

TEST(Location, FindsCxxNamesHoweverFullyTheyAreSpelt) {
  const DebugInfo info = info_of(program("shapes_dwarf5"));
  const Target scale = function(info, "_ZN6shapes5scaleEi");
  for (const char* text : {"_ZN6shapes5scaleEi", "shapes::scale(int)", "shapes::scale", "scale"}) {
    EXPECT_THAT(find(info, text), ElementsAre(scale)) << text;
  }
  for (const char* text : {"shapes::apply<int>", "apply", "Square::area", "area(int) const"}) {
    EXPECT_THAT(find(info, text), SizeIs(1)) << text;
  }
  for (const char* text : {"cale", "apes::scale", "scale(char)", "Square"}) {
    EXPECT_THAT(find(info, text), IsEmpty()) << text;
  }
  EXPECT_EQ(find(info, "shapes::calls").at(0).size, sizeof(int));
}

TEST(Location, TellsAnIndirectFunctionApart) {
  const DebugInfo libc(open_object(kLibc), kLibc, "/nonexistent");
  EXPECT_EQ(find(libc, "strlen").at(0).kind, SymbolKind::Resolver);
  EXPECT_EQ(find(libc, "write").at(0).kind, SymbolKind::Function);
}

TEST(Location, FindsEachInlinedCopyOfALine) {
  for (const char* name : {"frames_dwarf5", "frames_dwarf4"}) {
    const DebugInfo info = info_of(program(name));
    const uint64_t crash = function(info, "crash").address;
    const SourcePosition first = info.positions_at(std::array{crash}).at(crash).at(0);
    const uint64_t call_of_crash = first.line + 5;

    std::vector<std::string> holders;
    for (const Target& target : find(info, fmt::format("programs/frames.c:{}", call_of_crash))) {
      const auto positions = info.positions_at(std::array{target.address}).at(target.address);
      holders.push_back(positions.back().function);
    }
    EXPECT_THAT(holders, testing::UnorderedElementsAre("realigned", "handler"));
    EXPECT_THAT(find(info, "frames.c:1"), ElementsAre(Target{crash})) << "the next line with code";
    EXPECT_THAT(find(info, "rames.c:1"), IsEmpty());
    EXPECT_THAT(find(info, "frames.c:9999"), IsEmpty());
  }
}

TEST(Location, FindsALineOfLibcInItsDebugFile) {
  const DebugInfo libc = info_of(kLibc);
  if (!find_separate_debug_file({open_object(kLibc), kLibc}, kSystemDebugRoot)) {
    GTEST_SKIP() << "libc6-dbg is not installed";
  }
  const Target puts = function(libc, "puts");
  EXPECT_THAT(find(libc, "libio/ioputs.c:1"), ElementsAre(puts));
  EXPECT_THAT(find(libc, "_int_malloc"), SizeIs(1));
}

TEST(Location, TakesAnOffsetOnlyInTheNamedObject) {
  const DebugInfo libc = info_of(kLibc);
  const Target puts = function(libc, "puts");
  for (const char* name : {"libc.so.6", "libc.so", "libc", kLibc}) {
    EXPECT_THAT(find(libc, fmt::format("{}+{:#x}", name, puts.address)), ElementsAre(puts));
  }
  EXPECT_THAT(find(libc, fmt::format("libm.so.6+{:#x}", puts.address)), IsEmpty());
  EXPECT_THAT(find(libc, "libc.so.6+0x7fffffff"), IsEmpty());
  const uint64_t variable = symbol_named(libc.object(), "environ").address;
  EXPECT_THAT(find(libc, fmt::format("libc+{}", variable + 2)),
              ElementsAre(Target{variable + 2, 6, SymbolKind::Data}));
}

}  // namespace
}  // namespace mvee::image
