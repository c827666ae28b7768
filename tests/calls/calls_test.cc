// Runs the cases of each family natively and under mvee, and checks that they reach every row.
#include <gtest/gtest.h>

#include <iterator>
#include <set>
#include <sstream>
#include <tuple>

#include "ghumvee/arch/processor.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/table/lookup.h"
#include "tests/e2e/harness/native.h"

namespace mvee::test {
namespace {

Words families() {
  std::istringstream names(MVEE_CALL_FAMILIES);
  return {std::istream_iterator<std::string>(names), {}};
}

Words levels() { return kHasIpmon ? Words{"full", "off"} : Words{"off"}; }

bool exists_here(const syscalls::Call& call) {
  return !syscalls::abi::is_stand_in(syscalls::abi::kNativeIsa, call.number);
}

std::string cases_of(const std::string& family) {
  return built("tests/calls/" + family + "_calls");
}

std::string skipped_cases(const Outcome& outcome) {
  std::string skipped;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("skipped ")) skipped += line + '\n';
  }
  return skipped;
}

void add_reached_rows(const std::string& trace, std::set<const syscalls::Call*>& rows) {
  std::istringstream lines(trace);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("call ")) continue;
    std::istringstream words(line.substr(line.find(' ')));
    uint64_t number = 0;
    syscalls::Arguments values{};
    words >> number;
    for (uint64_t& value : values) words >> value;
    rows.insert(syscalls::find_call(number, values));
  }
}

TEST(Cases, ReachEveryHandledRow) {
  std::set<const syscalls::Call*> reached;
  std::string skipped;
  for (const std::string& family : families()) {
    const Outcome outcome = run({.command = {cases_of(family), "--trace"}});
    EXPECT_EQ(outcome.status, 0) << outcome;
    add_reached_rows(outcome.out, reached);
    skipped += skipped_cases(outcome);
  }
  if (!skipped.empty()) GTEST_SKIP() << "this machine cannot run every case:\n" << skipped;
  for (const syscalls::Call& call : syscalls::all_calls()) {
    EXPECT_TRUE(call.runs_in == syscalls::Runs::Nowhere || !exists_here(call) ||
                reached.contains(&call))
        << "no case reaches " << call.name << ' ' << (call.command != nullptr ? call.command : "");
  }
}

// Invalid arguments and an ordinary user keep this harmless even if a call reaches the kernel.
TEST(Refusals, FailWithTheirErrorAndAreReported) {
  std::ostringstream calls;
  std::ostringstream errors;
  std::set<std::string> names;
  for (const syscalls::Call& call : syscalls::all_calls()) {
    if (call.runs_in != syscalls::Runs::Nowhere || !exists_here(call)) continue;
    // The kernel answers these before any seccomp filter sees them.
    if (call.number == syscalls::nr::uretprobe || call.number == syscalls::nr::uprobe) continue;
    syscalls::Arguments values;
    values.fill(UINT64_MAX - 1);
    for (const syscalls::Selector& selector : {call.when, call.also}) {
      if (selector.mask != 0) values[selector.argument] = selector.value;
    }
    ASSERT_EQ(syscalls::find_call(call.number, values), &call) << call.name;
    calls << call.number;
    for (const uint64_t value : values) calls << ' ' << value;
    calls << '\n';
    errors << call.number << ' ' << int{call.error} << '\n';
    names.insert(call.name);
  }
  for (const std::string& level : levels()) {
    const Outcome outcome = run({.command = {built("tests/calls/make_calls")},
                                 .mvee = Words{"--ipmon", level},
                                 .user = User::Ordinary,
                                 .input = calls.str()});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, errors.str());
    for (const std::string& name : names) {
      EXPECT_NE(outcome.report.text.find(name, outcome.report.text.find("\"refused\"")),
                std::string::npos)
          << name << " is not reported";
    }
  }
}

TEST(Leaks, AreCaughtInEachKindOfArgument) {
  const Outcome native = run({.command = {cases_of("leaks")}});
  ASSERT_EQ(native.status, 0) << native;
  for (const std::string& level : levels()) {
    const Outcome outcome = run({.command = {cases_of("leaks")}, .mvee = Words{"--ipmon", level}});
    EXPECT_EQ(outcome.status, 122);
    // Each case is named after the call at which it leaks.
    std::string caught;
    for (const Report::Divergence& divergence : outcome.report.divergences) {
      caught += "passed " + divergence.call + '\n';
    }
    EXPECT_EQ(caught, native.out) << outcome;
  }
}

using Setting = std::tuple<std::string, std::string, User>;
class Family : public testing::TestWithParam<Setting> {};

TEST_P(Family, RunsAsNatively) {
  const auto& [family, level, user] = GetParam();
  const Outcome outcome = expect_as_native(
      {.command = {cases_of(family)}, .mvee = Words{"--ipmon", level}, .user = user});
  if (HasFailure()) return;
  EXPECT_EQ(outcome.report.in_process > 0, level != "off");
  const std::string skipped = skipped_cases(outcome);
  if (!skipped.empty()) GTEST_SKIP() << "the other cases passed, but this machine\n" << skipped;
}

std::string setting_name(const testing::TestParamInfo<Setting>& info) {
  const auto& [family, level, user] = info.param;
  return family + '_' + level + (user == User::Ordinary ? "_ordinary" : "");
}

INSTANTIATE_TEST_SUITE_P(Calls, Family,
                         testing::Combine(testing::ValuesIn(families()),
                                          testing::ValuesIn(levels()),
                                          testing::Values(User::Current, User::Ordinary)),
                         setting_name);

}  // namespace
}  // namespace mvee::test
