// The main question of most tests: does the command do under mvee what it does without?
//
// MVEE_TEST_REPEATS=N makes each comparison N times in a row. MVEE_TEST_BUSY=1 keeps every core
// busy meanwhile, which brings out races.
#pragma once

#include "tests/e2e/harness/process.h"

namespace mvee::test {

// The number in that variable of the environment.
int test_setting(const char* name, int otherwise);

int repeats();

// Whether slow tests are wanted too, as MVEE_TEST_FULL=1 says.
bool is_full_run();

// Runs the invocation natively, where it must end with `status`, and then under mvee, each time in
// the same empty directory. Fails the test unless status, stdout, stderr and the files agree, and
// no divergence is reported. Returns the last outcome under mvee.
Outcome expect_as_native(const Invocation& invocation, int status = 0);

}  // namespace mvee::test
