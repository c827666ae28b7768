#include "ghumvee/image/instruction.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>

#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

Instruction decode(std::string_view digits) {
  return decode_instruction(hex(digits), 0x1000).value();
}

TEST(Encoding, AgreesWithObjdumpOnEveryLengthInLibc) {
  const auto libc = open_object(kLibc);
  const auto listing = list_instructions(kLibc);
  ASSERT_GT(listing.size(), 100000U);
  for (const ListedInstruction& listed : listing) {
    const auto encoding = parse_encoding(libc->layout().bytes_from(listed.address));
    ASSERT_TRUE(encoding) << listed.text;
    if (encoding->is(0x9b)) continue;  // objdump joins fwait to the next instruction
    ASSERT_EQ(encoding->length, listed.length) << listed.text;
    ASSERT_EQ(encoding->base == Register::Rip, listed.text.find("(%rip)") != std::string::npos)
        << listed.text;
  }
}

TEST(Encoding, RefusesWhatIsCutOffUndefinedOrTooLong) {
  for (const char* digits : {"", "48", "0f", "b8 27 00", "62 f1 7c", "06", "66 e8 00 00 00 00",
                             "66 66 66 66 66 66 66 66 66 66 66 66 66 66 66 90"}) {
    EXPECT_FALSE(parse_encoding(hex(digits))) << digits;
  }
}

TEST(Instruction, HasLengthAndText) {
  const Instruction store = decode("48 89 47 08 c3");
  EXPECT_EQ(store.length, 4);
  EXPECT_EQ(store.text, "movq %rax, 8(%rdi)");
  EXPECT_EQ(decode("eb 10").text, "jmp 0x1012");
  EXPECT_FALSE(store.enters_kernel);
}

TEST(Instruction, KnowsEveryWayIntoTheKernel) {
  for (const char* digits : {"0f 05", "0f 34", "cd 80", "cc", "48 0f 05"}) {
    EXPECT_TRUE(decode(digits).enters_kernel) << digits;
  }
}

TEST(Instruction, DescribesWhatItWrites) {
  using Writes = std::vector<MemoryOperand>;
  EXPECT_EQ(decode("42 89 44 8b f8").writes,  // mov %eax,-8(%rbx,%r9,4)
            (Writes{{.base = Register::Rbx,
                     .index = Register::R9,
                     .scale = 4,
                     .displacement = -8,
                     .size = 4}}));
  EXPECT_EQ(decode("64 c6 04 25 10 00 00 00 01").writes,  // movb $1,%fs:16
            (Writes{{.segment = SegmentBase::Fs, .displacement = 16, .size = 1}}));
  EXPECT_EQ(decode("f0 0f b1 15 20 00 00 00").writes,  // lock cmpxchg %edx,32(%rip)
            (Writes{{.base = Register::Rip, .displacement = 32, .size = 4}}));
  EXPECT_EQ(decode("ff 10").writes,  // call *(%rax)
            (Writes{{.base = Register::Rsp, .displacement = -8, .size = 8}}));
}

TEST(Instruction, TheUsualSpinLoopWritesNothing) {
  // pause; mov; cmpl; testb; movzbl; jne; lfence; nopl; lea; ret
  for (const char* digits : {"f3 90", "8b 07", "83 3f 00", "f6 07 01", "0f b6 07", "75 f0",
                             "0f ae e8", "0f 1f 40 00", "48 8d 47 08", "c3"}) {
    const Instruction instruction = decode(digits);
    EXPECT_TRUE(instruction.writes.empty() && !instruction.writes_elsewhere) << instruction.text;
  }
}

TEST(Instruction, AdmitsWritesThatItCannotDescribe) {
  // xsave; fxsave; xsavec; bts with a register; pop to memory; maskmovdqu; a 32-bit address;
  // vpscatterdd; vmovdqu8 with a mask; clzero; enter; kmovd; movdir64b
  for (const char* digits : {"0f ae 27", "0f ae 07", "0f c7 27", "48 0f ab 07", "8f 04 24",
                             "66 0f f7 c1", "67 89 07", "62 f2 7d 49 a0 04 8f", "62 e1 7f 29 7f 00",
                             "0f 01 fc", "c8 10 00 01", "c4 e1 f9 91 07", "66 0f 38 f8 07"}) {
    EXPECT_TRUE(decode(digits).writes_elsewhere) << digits;
  }
}

// The processor is the judge: each instruction runs with its operand at 16(%rdi), or at (%rdi) for
// a string instruction, and every byte that changes must have been announced.
TEST(Instruction, AnnouncesEveryByteThatChanges) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "some of the instructions need AVX2";
  const CodeArena arena;
  constexpr size_t kData = 0x2000;
  constexpr uint8_t kFiller = 0x5a;
  for (const char* digits : {"88 47 10",
                             "66 89 47 10",
                             "48 c7 47 10 01 00 00 00",
                             "48 01 47 10",
                             "87 47 10",
                             "f0 48 0f c1 47 10",
                             "48 f7 57 10",
                             "48 f7 5f 10",
                             "fe 47 10",
                             "48 d1 67 10",
                             "d3 47 10",
                             "48 c1 6f 10 03",
                             "48 0f a4 47 10 04",
                             "0f 95 47 10",
                             "0f ba 7f 10 09",
                             "0f 11 47 10",
                             "0f 29 47 10",
                             "f2 0f 11 47 10",
                             "f3 0f 11 47 10",
                             "66 0f d6 47 10",
                             "66 0f 7e 47 10",
                             "66 48 0f 7e 47 10",
                             "0f 17 47 10",
                             "66 0f e7 47 10",
                             "48 0f c3 47 10",
                             "66 48 0f 3a 16 47 10 01",
                             "66 0f 3a 15 47 10 01",
                             "48 0f 38 f1 47 10",
                             "c5 fe 7f 47 10",
                             "c5 fc 11 47 10",
                             "c4 e3 7d 39 47 10 01",
                             "c5 f9 d6 47 10",
                             "aa",
                             "48 ab",
                             "48 a5",
                             "d9 7f 10",
                             "0f ae 5f 10",
                             "8c 5f 10"}) {
    const Instruction instruction = decode(digits);
    // mov $0x0123456789abcdef,%rax; mov $3,%ecx; pxor %xmm0,%xmm0; ...; vzeroupper; ret
    arena.put(0, hex("48 b8 ef cd ab 89 67 45 23 01 b9 03 00 00 00 66 0f ef c0" +
                     std::string(digits) + "c5 f8 77 c3"));
    std::fill_n(arena.at(kData), 128, kFiller);
    (void)arena.call(arena.address(kData), arena.address(0));

    size_t changed = 0;
    for (int64_t i = 0; i < 128; ++i) {
      if (arena.at(kData)[i] == kFiller) continue;
      ++changed;
      const auto covers = [i](const MemoryOperand& write) {
        return write.base == Register::Rdi && i >= write.displacement &&
               i < write.displacement + write.size;
      };
      EXPECT_TRUE(instruction.writes_elsewhere || std::ranges::any_of(instruction.writes, covers))
          << instruction.text << " changed byte " << i;
    }
    EXPECT_GT(changed, 0U) << instruction.text;
  }
}

TEST(Instruction, MissesNoDestinationThatObjdumpShowsInLibc) {
  const auto libc = open_object(kLibc);
  const std::regex reads_only(
      "^(data16 |cs |notrack |repz )*(cmp[bwlq ]|cmps|test|bt[lq ]|nop|push|call|jmp|prefetch|"
      "i?mul|i?div|fi?ld|fi?(add|sub|mul|div|com)|ldmxcsr).*");
  size_t stores = 0;
  for (const ListedInstruction& listed : list_instructions(kLibc)) {
    std::string text = listed.text.substr(0, listed.text.find_first_of("#{<"));
    text.erase(text.find_last_not_of(' ') + 1);
    if (!text.ends_with(')') || text.find("%st") != std::string::npos) continue;
    const auto instruction =
        decode_instruction(libc->layout().bytes_from(listed.address), listed.address).value();
    if (instruction.writes_elsewhere || !instruction.writes.empty()) {
      ++stores;
    } else if (instruction.text != "wait") {
      EXPECT_TRUE(std::regex_match(text, reads_only)) << text;
    }
  }
  EXPECT_GT(stores, 10000U);
}

TEST(Instruction, SurvivesRandomBytes) {
  std::mt19937 random(1);
  size_t decoded = 0;
  for (int round = 0; round < 100000; ++round) {
    std::vector<uint8_t> code(1 + random() % 16);
    for (uint8_t& byte : code) byte = static_cast<uint8_t>(random());
    if (const auto instruction = decode_instruction(code, 0)) {
      ++decoded;
      ASSERT_LE(instruction->length, code.size());
    }
  }
  EXPECT_GT(decoded, 50000U);
}

}  // namespace
}  // namespace mvee::image
