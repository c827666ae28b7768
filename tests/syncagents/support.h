// What the tests that need the patched libraries share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/e2e/harness/native.h"

namespace mvee::test {

inline std::string own_program(const std::string& name) {
  return built("tests/syncagents/" + name);
}

// The harness gives each command another home, so the cache has to be named.
inline std::string cache_home() {
  const char* const cache = getenv("XDG_CACHE_HOME");
  const char* const home = getenv("HOME");
  return cache && *cache ? cache : std::string(home ? home : "") + "/.cache";
}

inline std::string runtime_folder() { return cache_home() + "/mvee/runtime"; }

class WithRuntime : public testing::Test {
 protected:
  void SetUp() override {
    std::error_code error;
    if (std::filesystem::is_empty(runtime_folder() + "/replaces", error) || error) {
      const std::string why = runtime_folder() + " is empty; scripts/runtime fills it";
      ASSERT_FALSE(is_full_run()) << why;
      GTEST_SKIP() << why;
    }
  }

  static Invocation under(const Words& options, const Words& command) {
    return {.command = command, .mvee = options, .environment = {"XDG_CACHE_HOME=" + cache_home()}};
  }
};

}  // namespace mvee::test
