// A protection key keeps the program out of IP-MON's data. One variant is enough to show that, and
// has no follower whose crash would stop the program anyway.
#include <sstream>

#include "tests/hardening/support.h"

namespace mvee::test {
namespace {

class ProtectionKeys : public testing::Test {
 protected:
  void SetUp() override {
    static const bool kHasKeys = doctor_finds("protection-keys");
    ASSERT_TRUE(kHasKeys || !is_in_guest());
    if (!kHasKeys) GTEST_SKIP() << "this CPU or kernel has no protection keys";
  }
};

int key_of(pid_t pid, const Mapping& mapping) {
  const std::string text = read_file("/proc/" + std::to_string(pid) + "/smaps");
  const std::string label = "ProtectionKey:";
  std::ostringstream start;
  start << '\n' << std::hex << mapping.start << '-';
  return std::stoi(text.substr(text.find(label, ('\n' + text).find(start.str())) + label.size()));
}

// The last byte of IP-MON's block is padding, so the run goes on if the access is allowed.
Outcome aim_at_block(const std::string& which, const std::function<void()>& prepare = {}) {
  Waiting waiting(guarded(which, {"-N", "1"}, prepare));
  return waiting.finish({IpmonPlaces(waiting.leader()).porch - 1});
}

TEST_F(ProtectionKeys, CoverEveryHiddenMappingButThePorch) {
  Waiting waiting(guarded("wait"));
  ASSERT_EQ(waiting.variants().size(), 2U);
  for (const pid_t pid : waiting.variants()) {
    const IpmonPlaces places(pid);
    EXPECT_GE(places.hidden.size(), 4U);
    for (const Mapping& mapping : places.hidden) {
      EXPECT_EQ(key_of(pid, mapping) == 0, mapping.start == places.porch) << mapping.line;
    }
  }
  const Outcome outcome = waiting.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_TRUE(reports(outcome, "protection_keys"));
}

TEST_F(ProtectionKeys, StopAWildLoadOrStore) {
  for (const char* which : {"load", "load_in_thread", "store"}) {
    SCOPED_TRACE(which);
    EXPECT_EQ(aim_at_block(which, without_keys).status, 0);
    EXPECT_EQ(aim_at_block(which).status, killed_by(SIGSEGV));
  }
}

TEST_F(ProtectionKeys, StopAWildPointerInACall) {
  for (const char* which : {"read", "readv", "write"}) {
    SCOPED_TRACE(which);
    EXPECT_EQ(aim_at_block(which, without_keys).out, "done\n");
    EXPECT_EQ(aim_at_block(which).out, "EFAULT\n");
  }
}

TEST_F(ProtectionKeys, LeaveTheProgramItsOwn) {
  for (const char* which : {"own_keys", "foreign_keys"}) {
    SCOPED_TRACE(which);
    const Outcome outcome = expect_as_native(guarded(which));
    EXPECT_GT(outcome.report.in_process, 0U);
    EXPECT_TRUE(reports(outcome, "protection_keys"));
  }
}

TEST_F(ProtectionKeys, AreNotReportedIfTheProgramHasTakenAll) {
  const Outcome outcome = expect_as_native(guarded("all_keys"));
  EXPECT_GT(outcome.report.in_process, 0U);
  EXPECT_FALSE(reports(outcome, "protection_keys"));
}

TEST(WithoutProtectionKeys, DoctorAndReportSaySo) {
  EXPECT_FALSE(doctor_finds("protection-keys", without_keys));
  EXPECT_FALSE(reports(run(guarded("registers", {}, without_keys)), "protection_keys"));
  EXPECT_FALSE(reports(run(guarded("registers", {"--ipmon", "off"})), "protection_keys"));
}

TEST(EachWayIntoIpmon, KeepsRegistersAndFlags) {
  const auto without_both = [] { without_keys(), without_patch(); };
  for (const auto& prepare :
       std::vector<std::function<void()>>{{}, without_keys, without_patch, without_both}) {
    EXPECT_GT(expect_as_native(guarded("registers", {}, prepare)).report.in_process,
              kGuardedRounds * 5 / 2);
  }
}

}  // namespace
}  // namespace mvee::test
