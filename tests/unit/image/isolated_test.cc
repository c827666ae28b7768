#include "ghumvee/image/isolated.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <stdexcept>

#include "ghumvee/image/byte_reader.h"
#include "ghumvee/image/demangle.h"

namespace mvee::image {
namespace {

TEST(Isolated, HandsBackTheAnswerAndLeavesNoChild) {
  const auto bytes = run_isolated([](Answer& answer) {
    answer.add_string("text");
    answer.add_number(fcntl(STDERR_FILENO, F_GETFD) == -1 ? 1 : 0);
  });
  ASSERT_TRUE(bytes);
  ByteReader reader(*bytes);
  EXPECT_EQ(reader.string(), "text");
  EXPECT_EQ(reader.read<uint64_t>(), 1U) << "the child keeps no descriptor";
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(Isolated, SurvivesACrashAnExceptionAndALoop) {
  EXPECT_FALSE(run_isolated([](Answer&) { (void)std::raise(SIGSEGV); }));
  EXPECT_FALSE(run_isolated([](Answer&) { throw std::runtime_error("damaged"); }));
  const auto loop = [](Answer&) {
    for (volatile bool forever = true; forever;) {
    }
  };
  EXPECT_FALSE(run_isolated(loop, std::chrono::milliseconds(20)));
}

TEST(Demangle, KnowsCxxAndBothOfRustsSchemes) {
  EXPECT_THAT(demangle({"_ZN6shapes5scaleEi", "_ZN4core3fmt5write17h0123456789abcdefE",
                        "_RNvNtCs1234_7mycrate3foo3bar", "main", "_Zbroken", ""}),
              testing::ElementsAre("shapes::scale", "core::fmt::write", "mycrate::foo::bar", "main",
                                   "_Zbroken", ""));
  EXPECT_EQ(demangle({"_ZN6shapes5scaleEi"}, Parameters::Keep).at(0), "shapes::scale(int)");
}

TEST(Demangle, GivesUpOnANameThatDoublesAtEachStep) {
  std::string name = "_Z1f1AIiiE";
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    name += {'S', '_', 'I', 'S', previous, '_', 'S', previous, '_', 'E'};
  }
  EXPECT_EQ(demangle({name}, Parameters::Keep).at(0), name);
}

}  // namespace
}  // namespace mvee::image
