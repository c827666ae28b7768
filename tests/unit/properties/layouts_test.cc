// No layout puts two things in one place, within a variant or where variants must differ.
#include <gtest/gtest.h>

#include <random>

#include "loader/plan/slices.h"

namespace mvee::loader {
namespace {

using replication::AddressMap;
using replication::Range;
namespace zone = replication::zone;

bool are_disjoint(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::start);
  const auto overlaps = [](Range a, Range b) { return a.end > b.start; };
  return std::ranges::adjacent_find(ranges, overlaps) == ranges.end();
}

TEST(Layouts, GiveNoTwoVariantsOneAddressWhereTheyPromiseToDiffer) {
  const Random random = std::mt19937_64(1);
  for (const Layout layout : {Layout::Mirrored, Layout::Scattered, Layout::Code}) {
    for (int round = 0; round < 2000; ++round) {
      std::vector<Range> ranges;
      for (const AddressMap& map : draw_slices(layout, round % 8 + 1, random)) {
        ranges.push_back(map.at(Range{0, zone::kCode.end}));
        if (layout == Layout::Code && ranges.size() > 1) continue;
        ranges.push_back(map.at(Range{zone::kCode.end, replication::kSliceSize}));
      }
      ASSERT_TRUE(are_disjoint(ranges)) << round;
      for (const Range range : ranges) ASSERT_LE(range.end, replication::kUserSpaceEnd);
    }
  }
}

TEST(Layouts, KeepThePlacesOfOneProgramApart) {
  const Random random = std::mt19937_64(2);
  constexpr uint64_t kLarge = 16 * replication::kGiB;  // for an image, and for a stack
  for (int round = 0; round < 5000; ++round) {
    const Places places = draw_places(uint64_t{1} << (12 + round % 19), round % 2 == 0, random);
    ASSERT_TRUE(are_disjoint({zone::kHidden,
                              zone::kRuntime,
                              {places.executable, places.executable + kLarge},
                              {places.stack_top - kLarge, places.stack_top},
                              places.code,
                              places.mapped,
                              places.heap,
                              places.private_mappings}))
        << round;
  }
}

TEST(Layouts, KeepTheCellsApartFromAllThatIsNotScattered) {
  const Random random = std::mt19937_64(3);
  for (int round = 0; round < 5000; ++round) {
    Places places = draw_places(replication::kPageSize, false, random);
    make_way_for_cells(places, random);
    std::vector<Range> ranges = {zone::kHidden, zone::kRuntime,          places.code,
                                 places.mapped, places.private_mappings, places.heap};
    for (const auto& band : replication::kBands) ranges.push_back(band.room);
    ASSERT_TRUE(are_disjoint(ranges)) << round;
  }
}

}  // namespace
}  // namespace mvee::loader
