// Taking a guard away, and looking at IP-MON from outside the variant.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "ghumvee/base/error.h"
#include "ipmon/kernel_patch.h"
#include "ipmon/thread_block.h"
#include "loader/stub/offsets.h"
#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/failing_calls.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {

inline constexpr uint64_t kGuardedRounds = 400;  // as in guarded.c

// These give mvee the answers of a machine that lacks the feature.
inline void without_keys() { fail_call(SYS_pkey_alloc, ENOSPC); }
inline void without_patch() { fail_call(SYS_ptrace, EIO, ipmon::patch::kRegister); }

inline bool doctor_finds(const std::string& feature, const std::function<void()>& prepare = {}) {
  const Outcome outcome = run({.command = {mvee_binary(), "doctor", "--json"}, .prepare = prepare});
  EXPECT_EQ(outcome.status, 0) << outcome;
  return nlohmann::json::parse(outcome.out).at("features").at(feature).at("available");
}

inline bool reports(const Outcome& outcome, const std::string& guard) {
  return nlohmann::json::parse(outcome.report.text).at("hardening").at(guard);
}

// The guest has both features, so a test must not be skipped there.
inline bool is_in_guest() { return getenv("MVEE_TEST_GUEST") != nullptr; }

class NeedsKernelPatch : public testing::Test {
 protected:
  void SetUp() override {
    static const bool kIsPatched = doctor_finds("kernel-patch");
    ASSERT_TRUE(kIsPatched || !is_in_guest());
    if (!kIsPatched) GTEST_SKIP() << "this kernel lacks the patch; scripts/guest boots one with it";
  }
};

inline Invocation guarded(const std::string& which, const Words& options = {},
                          const std::function<void()>& prepare = {}) {
  return {
      .command = {built("tests/hardening/guarded"), which}, .mvee = options, .prepare = prepare};
}

inline void await_call(pid_t pid, int number) {
  const std::string path = "/proc/" + std::to_string(pid) + "/syscall";
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!read_file(path).starts_with(std::to_string(number) + ' ')) {
    if (std::chrono::steady_clock::now() > deadline) throw Failure("the call never came: " + path);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// Where a variant that uses IP-MON has what.
struct IpmonPlaces {
  explicit IpmonPlaces(pid_t pid) {
    using namespace replication;
    const std::vector<Mapping> all = mappings_of(pid);
    const auto log = std::ranges::find_if(all, [](const Mapping& mapping) {
      return mapping.line.find("memfd:") != std::string::npos;
    });
    if (log == all.end()) throw Failure("the variant does not use IP-MON");
    const uint64_t slice = align_down(log->start, kTiB);
    for (const Mapping& mapping : all) {
      if (zone::kHidden.shifted(slice).contains(mapping.start)) hidden.push_back(mapping);
      if (code == 0 && zone::kRuntime.shifted(slice).contains(mapping.start))
        code = mapping.start + STUB_IPMON;
      if (!hidden.empty() && hidden.back().line.find("memfd:") == std::string::npos)
        porch = hidden.back().end - kPageSize;
    }
  }

  std::vector<Mapping> hidden;
  uint64_t code = 0;
  uint64_t porch = 0;
};

// A scenario of guarded.c, from the moment at which it waits for the test.
class Waiting {
 public:
  explicit Waiting(const Invocation& invocation)
      : process_(scratch_, invocation), leader_(std::stoi(process_.read_line())) {
    await_call(leader_, SYS_rt_sigtimedwait);
  }

  [[nodiscard]] pid_t leader() const { return leader_; }
  [[nodiscard]] std::vector<pid_t> variants() const { return variants_of(leader_, process_.pid()); }
  [[nodiscard]] std::string output_file() const { return scratch_.read("out"); }

  template <class T>
  [[nodiscard]] T peek(uint64_t address) const {
    T value{};
    check(pread(memory().get(), &value, sizeof value, static_cast<off_t>(address)), "read memory");
    return value;
  }
  void poke(uint64_t address, const std::vector<uint8_t>& bytes) const {
    check(pwrite(memory().get(), bytes.data(), bytes.size(), static_cast<off_t>(address)),
          "write memory");
  }

  Outcome finish(const std::vector<uint64_t>& words = {0}) {
    for (const uint64_t word : words) {
      check(sigqueue(leader_, SIGRTMIN, {.sival_ptr = reinterpret_cast<void*>(word)}), "send");
    }
    return process_.finish();
  }

 private:
  [[nodiscard]] Descriptor memory() const {
    return Descriptor(open(("/proc/" + std::to_string(leader_) + "/mem").c_str(), O_RDWR));
  }

  Scratch scratch_;
  Process process_;
  pid_t leader_;
};

}  // namespace mvee::test
