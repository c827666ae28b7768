#include "ghumvee/image/rewriting.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

using Code = std::vector<uint8_t>;

// The site is the last two bytes.
std::optional<Code> planned(std::string_view digits) {
  const Code code = hex(digits);
  const auto detour = plan_detour(code, code.size() - 2);
  if (!detour) return std::nullopt;
  return detour->code;
}

TEST(PlanDetour, TakesTheNearestLongInstruction) {
  EXPECT_EQ(planned("bf 01000000  b8 27000000  31 f6  0f 05"), hex("b8 27000000  31 f6"));
}

TEST(PlanDetour, TellsTheKindsOfSiteApart) {
  EXPECT_EQ(plan_detour(hex("b8 27000000  0f 05"), 5).value().kind, SiteKind::Syscall);
  EXPECT_EQ(plan_detour(hex("b8 27000000  0f 31"), 5).value().kind, SiteKind::ReadTsc);
  EXPECT_EQ(plan_detour(hex("b8 27000000  0f 01 f9"), 5).value().kind, SiteKind::ReadTscp);
  EXPECT_FALSE(plan_detour(hex("b8 27000000  0f a2"), 5));
  EXPECT_FALSE(plan_detour(hex("b8 27000000  0f"), 5));
  EXPECT_FALSE(plan_detour(hex("b8 27000000"), 99));
}

TEST(PlanDetour, CrossesNothingThatLeavesOrTraps) {
  // call, call *, ret, jmp, jmp *, syscall, int $0x80, int3, ud2, hlt, rdtsc, cpuid, rdrand, loop
  for (const std::string between :
       {"e8 00100000", "ff d0", "c3", "eb 00", "ff e0", "0f 05", "cd 80", "cc", "0f 0b", "f4",
        "0f 31", "0f a2", "0f c7 f0", "e2 00"}) {
    EXPECT_FALSE(planned("b8 27000000" + between + "0f 05")) << between;
  }
}

TEST(PlanDetour, LooksBackTwelveInstructions) {
  std::string shorts;
  for (int i = 0; i < 11; ++i) shorts += "31 f6";
  EXPECT_TRUE(planned("b8 27000000" + shorts + "0f 05"));
  EXPECT_FALSE(planned("b8 27000000" + shorts + "31 f6  0f 05"));
}

TEST(PlanDetour, GivesUpWhenDecodingLosesItsPlace) {
  EXPECT_FALSE(planned("b8 27000000  b8 0000 0f 05")) << "the site is inside an immediate";
  EXPECT_FALSE(planned("06  b8 27000000  0f 05")) << "an undefined opcode";
  EXPECT_FALSE(planned("eb 01  b8  31 c0 b0 27  0f 05")) << "a jump over a byte of data";
}

TEST(PlanDetour, KeepsItsPlaceInCodeThatCapstoneCannotDecode) {
  // endbr64; vpcmpeqb (%rdi),%ymm16,%k0; kmovd %k0,%eax; vptestnmb; then the run
  EXPECT_EQ(planned("f3 0f 1e fa  62 f3 7d 20 3f 07 00  c5 fb 93 c0  62 b2 76 20 26 c1"
                    "b8 27000000  0f 05"),
            hex("b8 27000000"));
}

TEST(PlanDetour, PassesOverPaddingThatNeverRuns) {
  EXPECT_FALSE(planned("74 06  c3  0f 1f 44 00 00  31 c0  0f 05"));
  EXPECT_TRUE(planned("74 01  c3  0f 1f 44 00 00  31 c0  0f 05")) << "a branch leads to it";
  EXPECT_TRUE(planned("31 ff  0f 1f 44 00 00  31 c0  0f 05")) << "execution falls into it";
}

TEST(PlanDetour, SparesAnInstructionWhoseLockPrefixIsSkipped) {
  EXPECT_EQ(planned("b8 27000000  74 01  f0 0f b1 57 08  0f 05"),
            hex("b8 27000000  74 01  f0 0f b1 57 08"));
}

TEST(PlanDetour, DecodesPastAnEarlierRewrite) {
  Code code = hex("48 b8 2700000000000000  0f 05  b8 6e000000  0f 05");
  const Rewrite first = build_rewrite(plan_detour(code, 10).value(), 0x100a, 0x9000, 0).value();
  ASSERT_EQ(first.jump.size(), 10U);
  std::ranges::copy(first.jump, code.begin());
  EXPECT_EQ(plan_detour(code, 17).value().code, hex("b8 6e000000"));
  EXPECT_FALSE(plan_detour(code, 10)) << "a site is rewritten once";
}

TEST(BuildRewrite, RefusesWhatIsOutOfReach) {
  constexpr uint64_t kSite = 0x1'0000'0000;
  const Detour plain{.code = hex("b8 27000000")};
  const Detour loads{.code = hex("8b 05 00000090")};
  const Detour branches{.code = hex("0f 84 00000090")};
  EXPECT_TRUE(build_rewrite(plain, kSite, kSite + 0x7000'0000, 0));
  EXPECT_FALSE(build_rewrite(plain, kSite, kSite + 0x9000'0000, 0));
  for (const Detour& detour : {loads, branches}) {
    EXPECT_TRUE(build_rewrite(detour, kSite, kSite - 0x7000'0000, 0));
    EXPECT_FALSE(build_rewrite(detour, kSite, kSite + 0x7000'0000, 0));
  }
}

TEST(OriginalAddress, AccountsForWidenedBranches) {
  const Detour read{.code = hex("80 3d 00100000 00  74 17  31 c0")};
  EXPECT_EQ(original_address(read, 0x100b, 0), 0x1000U);
  EXPECT_EQ(original_address(read, 0x100b, 7), 0x1007U);
  EXPECT_EQ(original_address(read, 0x100b, 13), 0x1009U);
  EXPECT_EQ(original_address(read, 0x100b, 15), 0x100bU);
  EXPECT_EQ(original_address(read, 0x100b, 25), 0x100bU);
}

// In place of IP-MON stands an entry that notes the site's address and resumes there.
class RunRewrite : public testing::Test {
 protected:
  static constexpr size_t kTrampoline = 0x1000;
  static constexpr size_t kEntry = 0x1800;
  static constexpr size_t kData = 0x2000;
  static constexpr size_t kNoted = 0x3000;

  bool rewrite(size_t site, size_t site_length = 2) {
    const auto detour = plan_detour({arena_.at(0), site + site_length}, site);
    if (!detour) return false;
    const Rewrite built = build_rewrite(*detour, arena_.address(site), arena_.address(kTrampoline),
                                        arena_.address(kEntry))
                              .value();
    arena_.put(site - detour->code.size(), built.jump);
    arena_.put(kTrampoline, built.trampoline);
    arena_.put(kEntry, hex(detour->kind == SiteKind::Syscall ? "4c 89 1d f9170000  41 ff e3"
                                                             : "48 89 15 f9170000  ff e2"));
    return true;
  }

  uint64_t take_noted_site() {
    const auto site = ByteReader({arena_.at(kNoted), 8}).read<uint64_t>();
    std::fill_n(arena_.at(kNoted), 8, 0);
    return site;
  }

  CodeArena arena_;
};

// The store ends in b8 27 00 00 00, which reads as `mov $39,%eax` to whoever matches bytes.
TEST_F(RunRewrite, StoreThatEndsLikeAMoveToEax) {
  // mov $39,%eax; movl $39,-0x48(%rsp); syscall; mov -0x48(%rsp),%edx; mov %edx,(%rdi);
  // movl $0,-0x48(%rsp); ret
  arena_.put(0, hex("b8 27000000  c7 44 24 b8 27000000  0f 05  8b 54 24 b8  89 17"
                    "c7 44 24 b8 00000000  c3"));
  ASSERT_TRUE(rewrite(13));
  for (int round = 0; round < 100; ++round) {
    uint32_t stored = 0;
    ASSERT_EQ(arena_.call(reinterpret_cast<uint64_t>(&stored)), static_cast<uint64_t>(getpid()));
    ASSERT_EQ(stored, 39U);
    ASSERT_EQ(take_noted_site(), arena_.address(13));
  }
}

TEST_F(RunRewrite, FlagTestAndBranchAsInRead) {
  // cmpb $0,data(%rip); je 1f; xor %eax,%eax; mov $39,%al; syscall; ret; 1: mov $7,%eax; ret
  arena_.put(0, hex("80 3d f91f0000 00  74 07  31 c0  b0 27  0f 05  c3  b8 07000000  c3"));
  ASSERT_TRUE(rewrite(13));
  EXPECT_EQ(arena_.call(), 7U);
  EXPECT_EQ(take_noted_site(), 0U);
  *arena_.at(kData) = 1;
  EXPECT_EQ(arena_.call(), static_cast<uint64_t>(getpid()));
  EXPECT_EQ(take_noted_site(), arena_.address(13));
}

TEST_F(RunRewrite, TimeStampSitesKeepR11) {
  for (const std::string site : {"0f 31", "0f 01 f9"}) {
    arena_.put(0, hex("41 bb 2a000000" + site + "4c 89 d8  c3"));  // mov $42,%r11d; ...; return r11
    ASSERT_TRUE(rewrite(6, hex(site).size()));
    EXPECT_EQ(arena_.call(), 42U);
    EXPECT_EQ(take_noted_site(), arena_.address(6));
  }
}

// Computes on rdi, rsi, the flags, the red zone and data, with forward branches to any instruction.
// Then it calls getpid, and stores what it has computed after the data.
class RandomFunction {
 public:
  RandomFunction(std::mt19937& random, size_t data) : data_(data) {
    emit("b8 27000000  48 89 7c 24 f8  48 39 f7");
    std::vector<size_t> starts;
    std::vector<std::pair<size_t, size_t>> branches;  // where each ends, and its distance's size
    for (size_t count = 1 + random() % 12; count > 0; --count) {
      starts.push_back(code.size());
      const size_t choice = random() % 10;
      if (choice < 5) {
        emit(kPlain[random() % std::size(kPlain)]);
      } else if (choice < 8) {
        const auto& [head, tail] = kWithData[random() % std::size(kWithData)];
        emit_with_data(head, random() % 4 * 8, tail);
      } else {
        const auto condition = static_cast<uint8_t>(random() % 16);
        const size_t size = choice == 8 ? 1 : 4;
        emit(size == 1 ? "70 00" : "0f 80 00000000");
        code[code.size() - size - 1] |= condition;
        branches.emplace_back(code.size(), size);
      }
    }
    site = code.size();
    starts.insert(starts.end(), {site, site + 2});
    for (const auto& [end, size] : branches) {
      const auto later = std::ranges::lower_bound(starts, end);
      const auto choices = static_cast<size_t>(starts.end() - later);
      code[end - size] = static_cast<uint8_t>(later[static_cast<int>(random() % choices)] - end);
    }
    emit("0f 05  48 8b 4c 24 f8  9c  5a");  // syscall; mov -8(%rsp),%rcx; pushf; pop %rdx
    emit_with_data("48 89 3d", 32, "");
    emit_with_data("48 89 35", 40, "");
    emit_with_data("48 89 0d", 48, "");
    emit_with_data("48 89 15", 56, "");
    emit("c3");
  }

  static constexpr size_t kDataSize = 64;
  Code code;
  size_t site = 0;

 private:
  static constexpr const char* kPlain[] = {
      "48 01 f7",          "48 11 fe",       "48 29 fe",       "48 87 f7",      "f5",
      "48 81 c7 0f050f05", "48 89 74 24 f8", "48 03 7c 24 f8", "0f 1f 44 00 00"};
  static constexpr std::pair<const char*, const char*> kWithData[] = {
      {"48 03 3d", ""}, {"48 89 35", ""},     {"48 8d 35", ""},     {"f0 48 0f c1 3d", ""},
      {"80 3d", "40"},  {"66 c7 05", "3412"}, {"81 05", "78563412"}};

  void emit(std::string_view digits) { std::ranges::copy(hex(digits), std::back_inserter(code)); }

  void emit_with_data(std::string_view head, size_t offset, std::string_view tail) {
    emit(head);
    const size_t distance = data_ + offset - (code.size() + 4 + hex(tail).size());
    for (int shift = 0; shift < 32; shift += 8) {
      code.push_back(static_cast<uint8_t>(distance >> shift));
    }
    emit(tail);
  }

  size_t data_;
};

TEST_F(RunRewrite, RandomFunctionsComputeTheSame) {
  constexpr size_t kRounds = 3000;
  std::mt19937 random(2);
  size_t entered = 0;
  for (size_t round = 0; round < kRounds; ++round) {
    const RandomFunction function(random, kData);
    const uint64_t first = random();
    const uint64_t second = random();
    const auto run = [&] {
      std::fill_n(arena_.at(kData), RandomFunction::kDataSize, static_cast<uint8_t>(round));
      const uint64_t result = arena_.call(first, second);
      return std::pair(result,
                       Code(arena_.at(kData), arena_.at(kData + RandomFunction::kDataSize)));
    };
    arena_.put(0, function.code);
    const auto before = run();
    if (!rewrite(function.site)) continue;
    ASSERT_EQ(run(), before) << "round " << round;
    if (const uint64_t site = take_noted_site()) {
      ASSERT_EQ(site, arena_.address(function.site));
      ++entered;
    }
  }
  EXPECT_GT(entered, kRounds / 2);
}

TEST(PlanDetour, CoversNearlyAllOfLibc) {
  const auto libc = open_object(kLibc);
  size_t sites = 0;
  std::set<uint64_t> missed;
  for (const ListedInstruction& listed : list_instructions(kLibc)) {
    if (!listed.text.starts_with("syscall")) continue;
    ++sites;
    const uint64_t site = libc->layout().file_offset_of(listed.address).value();
    const auto start = libc->function_start(site);
    const auto detour =
        start ? plan_detour(slice(libc->bytes(), *start, site - *start + 2), site - *start)
              : std::nullopt;
    if (!detour || !build_rewrite(*detour, listed.address, 0x1000'0000, 0)) {
      missed.insert(listed.address);
    }
  }
  std::cout << sites - missed.size() << " of " << sites << " sites have a plan\n";
  EXPECT_GT(sites, 400U);
  EXPECT_LT(missed.size(), sites / 20);

  for (const char* name : {"read", "write", "syscall", "clock_nanosleep", "__lll_lock_wait_private",
                           "epoll_wait", "recv", "send", "getppid", "close", "poll"}) {
    const Symbol function = symbol_named(*libc, name);
    EXPECT_EQ(missed.lower_bound(function.address),
              missed.lower_bound(function.address + function.size))
        << name;
  }
}

}  // namespace
}  // namespace mvee::image
