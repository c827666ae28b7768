#include "ghumvee/image/hooks.h"

#include <gnu/libc-version.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "ghumvee/image/instruction.h"
#include "ghumvee/image/x86_64/stack_addresses.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

bool libc_seeds_from_the_stack() {
  const std::string_view version = gnu_get_libc_version();
  return version >= "2.33" && version <= "2.36";
}

void expect_narrows_a_shift(const Object& object, const Patch& patch) {
  const Bytes original = slice(object.bytes(), patch.file_offset, 4);
  std::vector<uint8_t> patched(original.begin(), original.end());
  ASSERT_EQ(patch.bytes.size(), 1U);
  patched[0] = patch.bytes[0];
  EXPECT_TRUE(decode_instruction(original, 0).value().text.starts_with("shrq $4"));
  EXPECT_TRUE(decode_instruction(patched, 0).value().text.starts_with("shrl $4"));
}

TEST(TemporaryNames, OneShiftInEachOfDebiansCopies) {
  if (!libc_seeds_from_the_stack()) GTEST_SKIP() << "this system is not of the affected years";
  for (const char* path : {kLibc, "/usr/bin/mktemp", "/bin/cp", "/bin/mv", "/bin/ln"}) {
    SCOPED_TRACE(path);
    const auto object = open_object(path);
    const auto patches = implicit_input_patches(*object);
    ASSERT_EQ(patches.size(), 1U);
    expect_narrows_a_shift(*object, patches[0]);
  }
}

// Debian's redis brings the library. It seeds a thread's generator in two places, and an arena's in
// one.
TEST(Jemalloc, EverySeedIsNarrowed) {
  const auto object = open_object("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2");
  std::vector<int32_t> members;
  for (const Patch& patch : implicit_input_patches(*object)) {
    members.push_back(parse_encoding(object->bytes().subspan(patch.file_offset))->displacement);
  }
  EXPECT_EQ(members, (std::vector<int32_t>{0x70, 0x70, 0x90}));
}

TEST(TemporaryNames, NothingInProgramsThatUseLibcs) {
  for (const char* path : {"/bin/sed", "/usr/bin/sort", "/bin/bash", "/bin/tar"}) {
    EXPECT_TRUE(implicit_input_patches(*open_object(path)).empty()) << path;
  }
}

TEST(TemporaryNames, BothCopiesInAStrippedStaticProgram) {
  const auto object = open_object(program("temporary_names_static"));
  auto patches = implicit_input_patches(*object);
  // The static glibc also holds an xbegin, which has a patch of its own.
  std::erase_if(patches, [&](const Patch& patch) {
    return decode_instruction(object->bytes().subspan(patch.file_offset), 0)
        .value()
        .text.starts_with("xbegin");
  });
  EXPECT_EQ(patches.size(), libc_seeds_from_the_stack() ? 2U : 1U);
  for (const Patch& patch : patches) expect_narrows_a_shift(*object, patch);
}

TEST(TemporaryNames, OnlyTheGeneratorAtEveryOptimisationLevel) {
  for (const std::string level : {"0", "2", "s"}) {
    SCOPED_TRACE(level);
    const auto object = open_object(program("temporary_names_O" + level));
    const auto patches = implicit_input_patches(*object);
    ASSERT_EQ(patches.size(), 1U);
    expect_narrows_a_shift(*object, patches[0]);
    EXPECT_EQ(object->function_start(patches[0].file_offset),
              object->layout().file_offset_of(symbol_named(*object, "unused_name").address));
  }
}

// The name is `multiplier * seed + increment`, from which the seed can be had back.
TEST(TemporaryNames, ThePatchedSeedLacksTheBitsInWhichVariantsDiffer) {
  const auto seed_of = [](const std::string& path) {
    constexpr uint64_t kMultiplier = 2862933555777941757;
    uint64_t inverse = 1;
    for (int i = 0; i < 6; ++i) inverse *= 2 - kMultiplier * inverse;
    return (std::stoull(output_of(path), nullptr, 16) - 3037000493) * inverse;
  };
  const std::string path = program("temporary_names_O2");
  const auto object = open_object(path);
  std::vector<uint8_t> copy(object->bytes().begin(), object->bytes().end());
  for (const Patch& patch : implicit_input_patches(*object)) {
    std::ranges::copy(patch.bytes, &copy[patch.file_offset]);
  }
  const ScratchFolder folder;
  EXPECT_NE(seed_of(path) >> 36, 0U);
  EXPECT_EQ(seed_of(folder.write("patched", copy)) >> 28, 0U);
}

bool leaves_stack_address_in_rcx(std::string_view digits) {
  const auto code = hex(digits);
  StackAddresses addresses;
  for (Bytes rest = code; !rest.empty();) {
    const Encoding encoding = parse_encoding(rest).value();
    addresses.step(encoding);
    rest = rest.subspan(encoding.length);
  }
  return addresses.is_in(Register::Rcx);
}

TEST(StackAddresses, AreFollowedThroughMoves) {
  EXPECT_TRUE(leaves_stack_address_in_rcx("48 8d 4c 24 50  48 89 0c 24  31 c0"));
  EXPECT_TRUE(leaves_stack_address_in_rcx("48 89 e5  48 8d 5d c0  e8 00000000  48 89 d9"));
  EXPECT_FALSE(leaves_stack_address_in_rcx("48 8d 4d c0")) << "rbp is no frame pointer here";
}

TEST(StackAddresses, AreForgottenWhenOverwritten) {
  // mov (%rsp),%rcx; xor %ecx,%ecx; mov $1,%ecx; mov %al,%ch; call; pop %rcx; rep stosb; jmp
  for (const std::string next :
       {"48 8b 0c 24", "31 c9", "b9 01000000", "88 c5", "e8 00000000", "59", "f3 aa", "eb 10"}) {
    EXPECT_FALSE(leaves_stack_address_in_rcx("48 8d 4c 24 50" + next)) << next;
  }
}

}  // namespace
}  // namespace mvee::image
