// The arithmetic behind the scattered layout, on seeded random choices.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "loader/plan/cells.h"
#include "loader/plan/stack.h"

namespace mvee::loader {
namespace {

using replication::AddressMap;

TEST(ScatteredPlan, TranslatesThereAndBack) {
  const Random random = std::mt19937_64(1);
  for (int round = 0; round < 20000; ++round) {
    const std::vector<AddressMap> maps = draw_slices(Layout::Scattered, 2, random);
    const uint64_t address = maps[0].at(random() % replication::kSliceSize);
    const uint64_t other = maps[0].translate(address, maps[1]);
    ASSERT_TRUE(maps[1].contains(other));
    ASSERT_EQ(maps[1].translate(other, maps[0]), address);
  }
}

uint64_t place(const CellRequest& request, const Random& random) {
  return place_in_cell(request, random, [](uint64_t offset) { return offset; });
}

TEST(ScatteredPlan, KeepsEachMappingWholeAndReservationsAligned) {
  const Random random = std::mt19937_64(2);
  for (int round = 0; round < 5000; ++round) {
    const uint64_t length =
        replication::align_up(1 + random() % (uint64_t{1} << (12 + round % 22)));
    const CellRequest request{length, round % 3 == 0, round % 5 == 0};
    const uint64_t start = place(request, random);
    ASSERT_TRUE(stays_whole({start, start + length}));
    for (const AddressMap& map : draw_slices(Layout::Scattered, 3, random)) {
      ASSERT_EQ(map.address_of(start + length), map.address_of(start) + length);
      ASSERT_TRUE(!request.keeps_alignment || map.address_of(start) % std::bit_ceil(length) == 0);
    }
  }
}

TEST(ScatteredPlan, RepeatsNoDistanceAndNoLowBits) {
  const Random random = std::mt19937_64(3);
  for (int round = 0; round < 1000; ++round) {
    const uint64_t first = place({8192, true}, random);
    const uint64_t second = place({8192, round % 2 == 0}, random);
    if ((first ^ second) < replication::kBands[0].cell) continue;  // the kernel would refuse it
    std::set<uint64_t> distances;
    std::set<uint16_t> low_bits;
    for (const AddressMap& map : draw_slices(Layout::Scattered, 8, random)) {
      distances.insert(map.address_of(second) - map.address_of(first));
      low_bits.insert(map.address_of(first));
    }
    ASSERT_EQ(distances.size(), 8U);
    ASSERT_EQ(low_bits.size(), 8U);
  }
}

TEST(ScatteredPlan, EvensOutOrShiftsStacksOfDifferentSizes) {
  const Random random = std::mt19937_64(4);
  for (int round = 0; round < 200; ++round) {
    std::vector<StartInfo> infos(8);
    for (StartInfo& info : infos)
      info.environment.assign(random() % 9, std::string(random() % 999, 'x'));
    const bool are_scattered = round % 2 != 0;
    const std::vector<uint64_t> paddings = even_out_stacks(infos, round, are_scattered, random);
    std::set<uint64_t> pages;
    std::set<uint8_t> low_bytes;
    for (size_t variant = 0; variant < infos.size(); ++variant) {
      const uint64_t pointer =
          build_stack(infos[variant], replication::kTiB, paddings[variant]).pointer;
      pages.insert(replication::align_down(pointer));
      low_bytes.insert(pointer);
    }
    ASSERT_EQ(pages.size(), 1U);
    ASSERT_EQ(low_bytes.size(), are_scattered ? 8U : 1U);
  }
}

}  // namespace
}  // namespace mvee::loader
