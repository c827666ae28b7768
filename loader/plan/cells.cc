#include "loader/plan/cells.h"

#include <cerrno>

namespace mvee::loader {

using replication::Band;
using replication::kPageSize;
using replication::Range;

int64_t place_in_cell(const CellRequest& request, const Random& random,
                      const std::function<int64_t(uint64_t offset)>& map_at) {
  constexpr int kAttempts = 8;
  // The variants' slides differ by a fixed amount in these bits, which are drawn here instead.
  constexpr uint64_t kJitter = 16 * kPageSize;
  const Range zone = request.is_code ? replication::zone::kCode : replication::zone::kMapped;
  for (const Band& band : replication::kBands) {
    const bool slides = band.slide != 0;
    if (!zone.contains(band.room.start) || band.cells() == 1 ||
        (slides && request.keeps_alignment) || request.length >= band.cell - band.slide - kJitter) {
      continue;
    }
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const uint64_t drawn = random();
      const uint64_t within =
          slides ? band.slide + replication::align_down((drawn >> 32) % kJitter) : 0;
      const int64_t result = map_at(band.room.start + drawn % band.cells() * band.cell + within);
      if (result != -EEXIST) return result;
    }
  }
  return -EEXIST;
}

bool stays_whole(Range offsets) {
  if (offsets.end < offsets.start) return false;
  for (const Band& band : replication::kBands) {
    if (!band.room.overlaps(offsets)) continue;
    const uint64_t cell = replication::align_down(offsets.start, band.cell);
    return band.room.contains(cell) && offsets.start >= cell + band.slide &&
           offsets.end < cell + band.cell;
  }
  return true;
}

}  // namespace mvee::loader
