#include <elf.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "loader/plan/slices.h"
#include "loader/plan/stack.h"
#include "replication/allocator.h"

namespace mvee {
namespace {

using loader::Layout;
using replication::AddressMap;
using replication::kPageSize;
using replication::kSliceSize;
using replication::Range;
namespace zone = replication::zone;

TEST(Slices, AreDisjointAndAgreeInTheirLowBits) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 500; ++round) {
    const auto maps = draw_slices(Layout::Mirrored, round % 8 + 1, std::ref(random));
    const uint64_t offset = random() % kSliceSize;
    for (const AddressMap& a : maps) {
      for (const AddressMap& b : maps) {
        EXPECT_EQ(b.contains(a.at(offset)), &a == &b);
        EXPECT_EQ(a.translate(a.at(offset), b), b.at(offset));
        EXPECT_EQ(a.at(offset) % replication::kTiB, b.at(offset) % replication::kTiB);
      }
    }
  }
}

TEST(Slices, DifferOnlyInCodeUnderThatLayout) {
  std::mt19937_64 random(2);
  const auto maps = draw_slices(Layout::Code, 2, std::ref(random));
  EXPECT_NE(maps[0].at(zone::kCode.start), maps[1].at(zone::kCode.start));
  EXPECT_EQ(maps[0].at(zone::kStack.start), maps[1].at(zone::kStack.start));
}

TEST(Slices, AnAddressOfOneVariantIsNoPlaceInAnother) {
  std::mt19937_64 random(3);
  const auto maps = draw_slices(Layout::Mirrored, 2, std::ref(random));
  for (const AddressMap& owner : maps) {
    const uint64_t address = owner.at(zone::kCode.start);
    EXPECT_FALSE(same_place(maps[0], address, maps[1], address));
  }
  EXPECT_TRUE(same_place(maps[0], 0x400000, maps[1], 0x400000));
}

TEST(Places, StayInTheirZones) {
  std::mt19937_64 random(4);
  const auto within = [](Range outer, Range inner) {
    return inner.start < inner.end && outer.contains(inner.start, inner.size());
  };
  for (int round = 0; round < 500; ++round) {
    const bool executable_stack = round % 2 == 0;
    const loader::Places places = loader::draw_places(1 << 21, executable_stack, std::ref(random));
    EXPECT_EQ(places.executable % (1 << 21), 0U);
    EXPECT_TRUE(within(zone::kCode, {places.executable, places.code.start}));
    EXPECT_TRUE(within(zone::kCode, places.code));
    EXPECT_TRUE(within(zone::kMapped, places.mapped));
    EXPECT_TRUE(within(zone::kPrivate, places.heap));
    EXPECT_TRUE(within(zone::kPrivate, places.private_mappings));
    EXPECT_TRUE((executable_stack ? zone::kCode : zone::kStack).contains(places.stack_top - 1));
  }
}

TEST(Stack, ComesBackAsItWasBuilt) {
  std::mt19937_64 random(5);
  const auto strings = [&] {
    std::vector<std::string> result(random() % 5);
    for (std::string& text : result)
      text.assign(random() % 40, static_cast<char>(random() % 255 + 1));
    return result;
  };
  for (int round = 0; round < 200; ++round) {
    const loader::StartInfo info{strings(),
                                 strings(),
                                 {{AT_PAGESZ, 4096}, {AT_RANDOM, 0}, {AT_EXECFN, 0}},
                                 {{AT_RANDOM, std::string(16, '\0')}, {AT_EXECFN, "/bin/x"}}};
    const loader::StackImage image = build_stack(info, uint64_t{1} << 45, random() % kPageSize);
    EXPECT_EQ(image.pointer % 16, 0U);
    const loader::StartInfo parsed =
        loader::parse_stack(image.bytes, image.pointer).value_or(loader::StartInfo{});
    EXPECT_EQ(parsed.arguments, info.arguments);
    EXPECT_EQ(parsed.environment, info.environment);
    EXPECT_EQ(parsed.pointees, info.pointees);
    EXPECT_FALSE(loader::parse_stack(std::span(image.bytes).first(16), image.pointer));
  }
}

// Stands in for MAP_FIXED_NOREPLACE.
struct FakeKernel {
  std::map<uint64_t, uint64_t> ends;  // by start

  int64_t map(uint64_t address, uint64_t length) {
    const auto after = ends.lower_bound(address + length);
    if (after != ends.begin() && std::prev(after)->second > address) return -EEXIST;
    ends[address] = address + length;
    return static_cast<int64_t>(address);
  }
};

TEST(Allocator, KeepsFindingRoomWhileMappingsComeAndGo) {
  std::mt19937_64 random(6);
  const Range room{uint64_t{1} << 40, (uint64_t{1} << 40) + (64 << 20)};
  replication::Allocator allocator(room);
  FakeKernel kernel;
  for (int round = 0; round < 20000; ++round) {
    const uint64_t length = (random() % 16 + 1) * kPageSize;
    const int64_t address =
        allocator.place(length, kPageSize, [&](uint64_t at) { return kernel.map(at, length); });
    ASSERT_TRUE(allocator.used().contains(address, length) && room.contains(address, length));
    if (kernel.ends.size() < 100) continue;
    const auto victim = std::next(kernel.ends.begin(), static_cast<int>(random() % 100));
    // A mapping can also vanish without the allocator's knowledge.
    if (round % 4 != 0) allocator.release(victim->first, victim->second - victim->first);
    kernel.ends.erase(victim);
  }
}

TEST(Allocator, RefusesWhatCannotFit) {
  replication::Allocator allocator({1 << 20, 2 << 20});
  for (const uint64_t length : {uint64_t{2} << 20, UINT64_MAX}) {
    EXPECT_EQ(allocator.place(length, kPageSize, [](uint64_t) { return 0; }), -ENOMEM);
  }
  EXPECT_EQ(allocator.place(kPageSize, kPageSize, [](uint64_t) { return -EEXIST; }), -ENOMEM);
}

}  // namespace
}  // namespace mvee
