// Parsing a command line within the test's own process.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/options.h"

namespace mvee {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::string>;

inline std::optional<Options> try_parse(Words words) {
  words.insert(words.begin(), "mvee");
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());
  return parse_options(static_cast<int>(argv.size()), argv.data());
}

inline Options parse(const Words& words) { return try_parse(words).value(); }

// "STATUS: MESSAGE" of the Failure that `action` throws.
std::string failure_of(const auto& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return std::to_string(failure.exit_status()) + ": " + failure.what();
  }
  return "no failure";
}

inline std::string usage_error(const Words& words) {
  return failure_of([&] { parse(words); });
}

inline auto fails(int status, const std::string& cause) {
  return AllOf(StartsWith(std::to_string(status) + ": "), HasSubstr(cause));
}

// Runs the test in a directory of its own, and restores PATH.
class InScratch : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(directory_.data()), nullptr);
    chmod(directory_.c_str(), 0755);
    fs::current_path(directory_);
  }
  void TearDown() override {
    setenv("PATH", path_.c_str(), 1);
    fs::current_path(home_);
    fs::remove_all(directory_);
  }
  static void write(const fs::path& name, const std::string& bytes, mode_t mode = 0755) {
    fs::create_directories(fs::absolute(name).parent_path());
    std::ofstream(name, std::ios::binary) << bytes;
    chmod(name.c_str(), mode);
  }

 private:
  std::string directory_ = fs::temp_directory_path() / "mvee-cli-XXXXXX";
  fs::path home_ = fs::current_path();
  std::string path_ = getenv("PATH");
};

}  // namespace mvee
