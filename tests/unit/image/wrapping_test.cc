#include "ghumvee/image/wrapping.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ghumvee/image/named_functions.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

std::string obstacle_of(std::string_view code, std::string_view after = "",
                        uint64_t trampoline = 0x2000) {
  const auto built = wrap_function({0x1000, hex(code), hex(after)}, {}, trampoline, 0);
  const auto* obstacle = std::get_if<Obstacle>(&built);
  return obstacle != nullptr ? obstacle->reason : "";
}

// Calls the function through a wrapper that adds the pushed length to its result.
uint64_t call_wrapped(std::string_view digits, size_t size, Output output, uint64_t first,
                      uint64_t second) {
  constexpr size_t kTrampoline = 0x1000;
  constexpr size_t kWrapper = 0x2000;
  const CodeArena arena;
  const std::vector<uint8_t> code = hex(digits);
  const auto wrapping = std::get<Wrapping>(
      wrap_function({arena.address(0), Bytes(code).first(size), Bytes(code).subspan(size)}, output,
                    arena.address(kTrampoline), arena.address(kWrapper)));
  EXPECT_LE(wrapping.trampoline.size(), kHookTrampolineSize);
  arena.put(0, code);
  arena.put(0, wrapping.jump);
  arena.put(kTrampoline, wrapping.trampoline);
  // call *(%rsp); add 8(%rsp),%rax; add $32,%rsp; ret
  arena.put(kWrapper, hex("ff 14 24  48 03 44 24 08  48 83 c4 20  c3"));
  return arena.call(first, second);
}

TEST(Wrapping, PassesTheLengthAndRunsTheFunction) {
  constexpr std::string_view kIdentity = "89 f8 c3  0f 1f 40 00";
  EXPECT_EQ(call_wrapped(kIdentity, 3, {}, 100, 20), 108U);
  EXPECT_EQ(call_wrapped(kIdentity, 3, {.buffer = 1, .length = 2}, 100, 20), 120U);
}

TEST(Wrapping, DisplacedBranchesGoBothWays) {
  // test %edi,%edi; je 1f; mov %esi,%eax; ret; 1: xor %eax,%eax; ret
  constexpr std::string_view kCode = "85 ff 74 03 89 f0 c3 31 c0 c3";
  EXPECT_EQ(call_wrapped(kCode, 10, {}, 1, 20), 28U);
  EXPECT_EQ(call_wrapped(kCode, 10, {}, 0, 20), 8U);
}

TEST(Wrapping, RecursiveCallsAreWrappedToo) {
  // xor %eax,%eax; dec %edi; js 1f; call 0; 1: ret
  EXPECT_EQ(call_wrapped("31 c0 ff cf 78 05 e8 f5ffffff c3", 12, {}, 2, 0), 24U);
}

TEST(Wrapping, RefusesWhatWouldBreak) {
  using testing::HasSubstr;
  EXPECT_THAT(obstacle_of(""), HasSubstr("size is unknown"));
  EXPECT_THAT(obstacle_of("b8 00000000 06"), HasSubstr("cannot be decoded"));
  EXPECT_THAT(obstacle_of("31 c0 ff c0 ff cf 75 fa c3"), HasSubstr("branches into"));
  EXPECT_THAT(obstacle_of("48 ff cf 90 90 75 f9 c3"), HasSubstr("branches into"));
  EXPECT_THAT(obstacle_of("89 f8 c3", "90"), HasSubstr("no padding"));
  EXPECT_THAT(obstacle_of("89 f8 c3", "90 55"), HasSubstr("no padding"));
  EXPECT_THAT(obstacle_of("89 f8", "90 90 90"), HasSubstr("no padding")) << "it falls through";
  // call *%rdi, which would return into the jump; jrcxz; syscall; call *8(%rsp)
  for (const char* code :
       {"ff d7 90 90 90 c3", "e3 03 90 90 90 c3", "31 c0 0f 05 90 c3", "53 ff 54 24 08 5b c3"}) {
    EXPECT_THAT(obstacle_of(code), HasSubstr("cannot be moved")) << code;
  }
  EXPECT_THAT(obstacle_of("b8 00000000 c3", "", uint64_t{1} << 32), HasSubstr("too far"));
}

TEST(NamedFunctions, TheHashTableFindsEveryExportedFunction) {
  const auto libc = open_object(kLibc);
  size_t count = 0;
  for (const Symbol& symbol : libc->symbols().all()) {
    if (symbol.is_local) continue;
    const bool is_function = symbol.kind != SymbolKind::Data;
    EXPECT_EQ(std::ranges::count(exported_functions(*libc, symbol.name), symbol.address,
                                 &Symbol::address) != 0,
              is_function)
        << symbol.name;
    count += is_function ? 1 : 0;
  }
  EXPECT_GT(count, 1000U);
  EXPECT_TRUE(exported_functions(*libc, "g_direct_hash").empty());
  EXPECT_TRUE(exported_functions(*open_object("/bin/ls"), "malloc").empty()) << "it is imported";
}

TEST(NamedFunctions, ADamagedHashTableGivesNoOtherFunction) {
  const auto object = open_object("/lib64/ld-linux-x86-64.so.2");
  const uint64_t address = symbol_named(*object, "__tls_get_addr").address;
  std::mt19937 random(object->bytes().size());
  for (int round = 0; round < 200; ++round) {
    const auto damaged =
        Object::from_bytes(mutate(*object, object->layout().section(".gnu.hash")->bytes, random));
    for (const Symbol& symbol : exported_functions(*damaged, "__tls_get_addr")) {
      EXPECT_EQ(symbol.address, address);
    }
  }
}

}  // namespace
}  // namespace mvee::image
