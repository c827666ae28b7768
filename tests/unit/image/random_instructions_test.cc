#include "ghumvee/image/x86_64/random_instructions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

std::vector<uint8_t> without_randomness(std::string_view digits) {
  std::vector<uint8_t> code = hex(digits);
  for (const Patch& patch : patch_random_instructions(code, 0)) {
    std::ranges::copy(patch.bytes, &code[patch.file_offset]);
  }
  return code;
}

TEST(RandomInstructions, BecomeUd1WithTheSameOperand) {
  // rdrand %eax; rdrand %cx; rdseed %r12; rdpid %rdx
  EXPECT_EQ(without_randomness("0f c7 f0  66 0f c7 f1  49 0f c7 fc  f3 0f c7 fa"),
            hex("0f b9 f0  66 0f b9 f1  49 0f b9 fc  f3 0f b9 fa"));
}

TEST(RandomInstructions, LookalikesStay) {
  // An immediate; cmpxchg16b (%rdi); vmptrld (%rax); senduipi %rax; rdrand before undecodable bytes
  for (const char* code :
       {"b8 0f c7 f0 00", "48 0f c7 0f", "0f c7 30", "f3 0f c7 f0", "0f c7 f0  06"}) {
    EXPECT_EQ(without_randomness(code), hex(code)) << code;
  }
}

TEST(RandomInstructions, XbeginAbortsIfItsFallbackIsNear) {
  EXPECT_EQ(without_randomness("c7 f8 00000000"), hex("b8 00000000 90"));
  EXPECT_EQ(without_randomness("c7 f8 f0ffffff"), hex("66 b8 0000 eb f0"));
  EXPECT_EQ(without_randomness("c7 f8 80000000"), hex("c7 f8 80000000"));
}

TEST(RandomInstructions, ExactlyThoseThatObjdumpFindsInLibstdcxx) {
  const std::string path = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6";
  const auto object = open_object(path);
  std::set<uint64_t> expected;
  for (const ListedInstruction& listed : list_instructions(path)) {
    if (listed.text.starts_with("rdrand") || listed.text.starts_with("rdseed")) {
      expected.insert(listed.address + listed.length - 2);
    }
  }
  std::set<uint64_t> patched;
  for (const Patch& patch : implicit_input_patches(*object)) {
    if (patch.bytes != hex("b9")) continue;
    patched.insert(object->layout().address_of(patch.file_offset).value_or(0));
  }
  EXPECT_FALSE(expected.empty());
  EXPECT_EQ(patched, expected);
}

}  // namespace
}  // namespace mvee::image
