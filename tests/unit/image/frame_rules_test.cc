#include "ghumvee/image/frame_rules.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "ghumvee/image/expression.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

// Each word of memory from 0x1000 to 0x2000 holds its address plus one.
class CallFrames : public testing::Test {
 protected:
  CallFrames() {
    registers_[kStackPointerColumn] = 0x1000;
    registers_[kFramePointerColumn] = 0x1800;
    registers_[kPcColumn] = 0x40000c;
    space_.read = [](uint64_t address, std::span<uint8_t> buffer) {
      const uint64_t word = address + 1;
      std::copy_n(reinterpret_cast<const uint8_t*>(&word), buffer.size(), buffer.begin());
      return address >= 0x1000 && address < 0x2000;
    };
  }

  std::optional<uint64_t> value_of(std::string_view digits) {
    return evaluate(hex(digits), std::nullopt, registers_, space_);
  }

  std::optional<FrameRegisters> caller_at(uint64_t offset, Bytes instructions) {
    const auto initial = hex("0c 07 08  90 01");  // the frame is at rsp+8, the pc below it
    const FrameEntry entry{.start = 0x100,
                           .size = 0x100,
                           .code_alignment = 1,
                           .data_alignment = -8,
                           .return_address_column = kPcColumn,
                           .initial_instructions = initial,
                           .instructions = instructions};
    return caller_registers(entry, entry.start + offset, registers_, space_);
  }

  FrameRegisters registers_;
  AddressSpace space_;
};

TEST_F(CallFrames, ExpressionOfAProcedureLinkageTable) {
  constexpr const char* kExpression = "77 08  80 00  3f 1a 3b 2a 33 24 22";
  EXPECT_EQ(value_of(kExpression), 0x1010U);
  registers_[kPcColumn] = 0x400006;
  EXPECT_EQ(value_of(kExpression), 0x1008U);
}

TEST_F(CallFrames, ExpressionsCompute) {
  EXPECT_EQ(value_of("76 78  06"), 0x17f9U);                          // *(rbp - 8)
  EXPECT_EQ(value_of("76 78  94 01"), 0xf9U);                         // one byte of it
  EXPECT_EQ(value_of("08 ff  09 ff  22"), 254U);                      // 255 + -1
  EXPECT_EQ(value_of("11 79  32  1b  19"), 3U);                       // abs(-7 / 2)
  EXPECT_EQ(value_of("31 32 33  17  1c  1c"), 4U);                    // rot gives 3 - (1 - 2)
  EXPECT_EQ(value_of("35 32  16  14  1e  23 01"), 11U);               // swap, over, mul, add one
  EXPECT_EQ(value_of("37  31 28 0100  38"), 7U);                      // a branch that is taken
  EXPECT_EQ(value_of("0e 0000000000000080  09 ff  1b"), 1ULL << 63);  // the division that overflows
}

TEST_F(CallFrames, BadExpressionsGiveNothing) {
  // Empty, too few operands, division by zero, a loop, unknown registers, bad memory, cut off.
  for (const char* digits : {"", "31 22", "31 16", "31 30 1b", "2f fdff", "70 00", "92 7f 00",
                             "30 06", "77 00 94 09", "0c 00", "31 31 ff"}) {
    EXPECT_FALSE(value_of(digits)) << digits;
  }
}

TEST_F(CallFrames, RulesChangeAlongTheFunction) {
  // push %rbp; mov %rsp,%rbp; an early return at offset 8; more code from offset 9
  const auto code = hex("41 0e 10 86 02  43 0d 06  44 0a 0c 07 08 c6  41 0b");
  const auto return_address_at = [&](uint64_t offset) {
    return caller_at(offset, code).value()[kPcColumn];
  };
  EXPECT_EQ(return_address_at(0), 0x1001U);
  EXPECT_EQ(return_address_at(1), 0x1009U);
  EXPECT_EQ(return_address_at(4), 0x1809U);
  EXPECT_EQ(return_address_at(8), 0x1001U);
  EXPECT_EQ(return_address_at(9), 0x1809U);
  EXPECT_EQ(caller_at(8, code).value()[kFramePointerColumn], 0x1800U);
  EXPECT_EQ(caller_at(9, code).value()[kFramePointerColumn], 0x1801U);
}

TEST_F(CallFrames, ReturnAddressMayBeInARegisterOrUndefined) {
  EXPECT_EQ(caller_at(0, hex("09 10 06")).value()[kPcColumn], 0x1800U);
  EXPECT_FALSE(caller_at(0, hex("07 10")).value()[kPcColumn]);
}

TEST_F(CallFrames, RandomInstructionsAreRefusedOrFollowed) {
  std::mt19937 random(6);
  size_t followed = 0;
  for (int round = 0; round < 20000; ++round) {
    std::vector<uint8_t> code(random() % 24);
    for (uint8_t& byte : code) byte = static_cast<uint8_t>(random() % (round % 2 == 0 ? 256 : 48));
    if (caller_at(random() % 256, code)) ++followed;
  }
  EXPECT_GT(followed, 1000U);
  EXPECT_LT(followed, 19000U);
}

}  // namespace
}  // namespace mvee::image
