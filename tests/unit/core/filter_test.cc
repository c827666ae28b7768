#include "ghumvee/policy/filter.h"

#include <gtest/gtest.h>

#include <random>

#include "ghumvee/arch/processor.h"
#include "ghumvee/handlers/handlers.h"
#include "ipmon/image.h"
#include "replication/bpf.h"
#include "syscalls/table/lookup.h"

namespace mvee {
namespace {

using syscalls::Level;

constexpr loader::Runtime kRuntime{0x2a80'1234'5000};
constexpr uint32_t kKey = 0x5eed'f00d;

uint64_t gate() { return kRuntime.ipmon() + ipmon::header().gate_return; }
uint64_t own_gate() { return kRuntime.ipmon() + ipmon::header().own_return; }

bool admits(const std::vector<sock_filter>& filter, uint64_t address, int number,
            syscalls::Arguments args, unsigned key_argument = 5, uint32_t key = kKey) {
  args[key_argument] = static_cast<uint32_t>(args[key_argument]) | uint64_t{key} << 32;
  seccomp_data call{number, syscalls::abi::kNative.audit_arch, address};
  std::ranges::copy(args, std::begin(call.args));
  return replication::evaluate(filter, call).action == SECCOMP_RET_ALLOW;
}

TEST(Filter, AdmitsExactlyTheLevelsRowsFromTheGateWithTheKey) {
  if (!kHasIpmon) GTEST_SKIP() << "there is no IP-MON";
  for (const Level level : {Level::Off, Level::Base, Level::NonSocketRo, Level::NonSocketRw,
                            Level::SocketRo, Level::SocketRw, Level::Full}) {
    const std::vector<sock_filter> leader = make_filter(level, true, kRuntime, kKey);
    const std::vector<sock_filter> follower = make_filter(level, false, kRuntime, kKey);
    ASSERT_TRUE(replication::is_valid_filter(leader) && replication::is_valid_filter(follower));
    for (const syscalls::Call& listed : syscalls::all_calls()) {
      if (listed.number == SYS_restart_syscall) continue;
      syscalls::Arguments args{};
      args[listed.when.argument] |= listed.when.value;
      args[listed.also.argument] |= listed.also.value;
      const syscalls::Call& row = *syscalls::find_call(listed.number, args);
      SCOPED_TRACE(std::string(row.name) + " " + (row.command != nullptr ? row.command : ""));
      EXPECT_EQ(admits(leader, gate(), row.number, args, row.key_argument),
                row.relaxed_from.file <= level);
      EXPECT_FALSE(admits(leader, gate(), row.number, args, row.key_argument, kKey + 1));
      EXPECT_FALSE(admits(leader, gate() + 1, row.number, args, row.key_argument));
      EXPECT_FALSE(admits(follower, gate(), row.number, args, row.key_argument));
    }
  }
}

TEST(Filter, LetsAFollowerMakeNoCodeAndShareNothing) {
  if (!kHasIpmon) GTEST_SKIP() << "there is no IP-MON";
  const std::vector<sock_filter> filter = make_filter(Level::Full, false, kRuntime, kKey);
  constexpr uint64_t kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  EXPECT_TRUE(admits(filter, own_gate(), SYS_mmap, {0, 1, PROT_WRITE, kPrivate}, 4));
  EXPECT_FALSE(admits(filter, own_gate(), SYS_mmap, {0, 1, PROT_EXEC, kPrivate}, 4));
  EXPECT_FALSE(
      admits(filter, own_gate(), SYS_mmap, {0, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS}, 4));
  EXPECT_FALSE(admits(filter, own_gate(), SYS_mmap, {0, 1, PROT_WRITE, MAP_PRIVATE}, 4));
  EXPECT_FALSE(admits(filter, own_gate(), SYS_mprotect, {0, 1, PROT_EXEC}));
  EXPECT_FALSE(admits(filter, own_gate(), SYS_write, {1, 0, 1}));
}

TEST(Bpf, EndsOnEveryProgramThatItAccepts) {
  std::mt19937 random(7);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<sock_filter> program(8, BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW));
    for (size_t index = 0; index + 1 < program.size(); ++index) {
      for (int attempt = 0; attempt < 40; ++attempt) {
        program[index] = {static_cast<uint16_t>(random() % 256), static_cast<uint8_t>(random() % 4),
                          static_cast<uint8_t>(random() % 4), static_cast<uint32_t>(random() % 70)};
        if (replication::is_valid_instruction(program[index], 7 - index)) break;
      }
    }
    if (!replication::is_valid_filter(program)) continue;
    ++accepted;
    const replication::Verdict verdict = replication::evaluate(program, {.nr = 1});
    if (verdict.by_number_alone) {
      EXPECT_EQ(replication::evaluate(program, {1, 0, 9, {9, 9, 9, 9, 9, 9}}).action,
                verdict.action);
    }
  }
  EXPECT_GT(accepted, 500);
}

TEST(Handlers, ExistForEveryRowThatNeedsOne) {
  for (const syscalls::Call& row : syscalls::all_calls()) {
    if (row.runs_in != syscalls::Runs::Handler ||
        syscalls::abi::is_stand_in(syscalls::abi::kNativeIsa, row.number))
      continue;
    EXPECT_NE(find_handler(row.number), nullptr) << row.name;
  }
}

}  // namespace
}  // namespace mvee
