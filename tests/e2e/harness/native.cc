#include "tests/e2e/harness/native.h"

#include <gtest/gtest.h>

#include <thread>

namespace mvee::test {
namespace {

std::vector<std::jthread> start_busy_loops() {
  std::vector<std::jthread> loops;
  if (test_setting("MVEE_TEST_BUSY", 0) == 0) return loops;
  while (loops.size() < std::thread::hardware_concurrency()) {
    loops.emplace_back([](const std::stop_token& token) {
      while (!token.stop_requested()) {
      }
    });
  }
  return loops;
}

// mvee may begin stderr with one line for each gap.
std::string programs_stderr(const Outcome& outcome) {
  std::string text = outcome.err;
  for (size_t gap = 0; gap < outcome.report.gaps.size() && text.starts_with("mvee: "); ++gap) {
    text.erase(0, text.find('\n') + 1);
  }
  return text;
}

}  // namespace

int test_setting(const char* name, int otherwise) {
  const char* const value = getenv(name);
  return value != nullptr ? std::stoi(value) : otherwise;
}

int repeats() { return test_setting("MVEE_TEST_REPEATS", 1); }

bool is_full_run() { return test_setting("MVEE_TEST_FULL", 0) != 0; }

Outcome expect_as_native(const Invocation& invocation, int status) {
  const Scratch scratch;
  Invocation plain = invocation;
  plain.mvee.reset();
  const Outcome native = run(scratch, plain);
  EXPECT_EQ(native.status, status) << "the native run failed" << native;
  const auto native_files = scratch.snapshot();

  Invocation monitored = invocation;
  monitored.mvee = invocation.mvee.value_or(Words());
  const auto busy_loops = start_busy_loops();
  Outcome outcome;
  for (int round = 1; round <= repeats() && !testing::Test::HasFailure(); ++round) {
    SCOPED_TRACE("round " + std::to_string(round) + " under mvee " +
                 testing::PrintToString(*monitored.mvee));
    scratch.clear();
    outcome = run(scratch, monitored);
    if (outcome.status != native.status || !outcome.report.divergences.empty()) {
      ADD_FAILURE() << "expected status " << native.status << " and no divergence" << outcome;
      break;
    }
    EXPECT_EQ(outcome.out, native.out);
    EXPECT_EQ(programs_stderr(outcome), native.err);
    EXPECT_EQ(scratch.snapshot(), native_files);
  }
  return outcome;
}

}  // namespace mvee::test
