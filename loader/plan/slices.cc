#include "loader/plan/slices.h"

#include <algorithm>

namespace mvee::loader {

using replication::AddressMap;
using replication::kGiB;
using replication::kSliceSize;
using replication::kTiB;
using replication::Range;
namespace zone = replication::zone;

std::vector<AddressMap> draw_slices(Layout layout, unsigned variants, const Random& random) {
  // AddressSanitizer takes what lies below, and the kernel puts a new image above. Bases are whole
  // TiB, so that the low 40 bits of an address agree between variants.
  constexpr Range kRoom{17 * kTiB, 85 * kTiB};
  const uint64_t spare = (kRoom.size() - variants * kSliceSize) / kTiB;
  std::vector<uint64_t> bases(variants);
  for (uint64_t& base : bases) base = kRoom.start + random() % (spare + 1) * kTiB;
  std::sort(bases.begin(), bases.end());
  for (unsigned index = 0; index < variants; ++index) {
    bases[index] += index * kSliceSize;
    std::swap(bases[index], bases[random() % (index + 1)]);
  }

  std::vector<AddressMap> maps;
  maps.reserve(variants);
  uint64_t low_bits = layout == Layout::Scattered ? random() : 0;
  for (const uint64_t base : bases) {
    const uint64_t key =
        layout == Layout::Scattered ? (random() | 1) << 4 | (low_bits += 7) % 16 : 0;
    maps.push_back({.code = layout == Layout::Identical ? bases[0] : base,
                    .data = moves_data(layout) ? base : bases[0],
                    .key = key});
  }
  return maps;
}

uint64_t draw_place(Range range, uint64_t size, const Random& random) {
  return replication::align_down(range.start + random() % (range.size() - size));
}

Places draw_places(uint64_t executable_alignment, bool executable_stack, const Random& random) {
  // Each start is drawn from a window of this size, which gives 26 bits.
  constexpr uint64_t kWindow = 256 * kGiB;
  constexpr uint64_t kMargin = 64 * kGiB;  // for an image to extend, or a stack to grow
  const auto above = [&](uint64_t start) {
    return draw_place({start, start + kWindow}, 0, random);
  };
  const auto below = [&](uint64_t end) { return above(end - kWindow); };

  Places places;
  const uint64_t executables = zone::kCode.start + kMargin;
  places.executable = replication::align_down(above(executables), executable_alignment);
  const uint64_t executable_stacks = zone::kCode.end - kWindow - kMargin;
  places.stack_top = below(executable_stack ? zone::kCode.end : zone::kStack.end);
  places.stack_padding = random() % replication::kPageSize;
  places.code = {executables + kWindow + kMargin, below(executable_stacks)};
  places.mapped = {zone::kMapped.start, below(zone::kMapped.end)};
  const uint64_t heap = above(zone::kPrivate.start);
  places.heap = {heap, heap + kWindow};
  places.private_mappings = {places.heap.end, below(zone::kPrivate.end)};
  return places;
}

void make_way_for_cells(Places& places, const Random& random) {
  constexpr uint64_t kWindow = 64 * kGiB;
  const auto below = [&](uint64_t end) { return draw_place({end - kWindow, end}, 0, random); };
  places.code = {zone::kCode.start, below(replication::kBands.front().room.start)};
  places.mapped = {zone::kMapped.end - kTiB, below(zone::kMapped.end)};
}

}  // namespace mvee::loader
