#include "ghumvee/recovery/pages.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <span>

#include "ghumvee/recovery/unusable.h"

namespace mvee {
namespace {

using replication::kPageSize;
using replication::Range;

// PAGEMAP_SCAN, which is newer than the headers that mvee is built with.
struct Region {
  uint64_t start, end, categories;
};
struct Scan {
  static constexpr uint64_t kFile = 1 << 2, kPresent = 1 << 3, kSwapped = 1 << 4, kZero = 1 << 5;

  uint64_t size = sizeof(Scan), flags = 0, start = 0, end = 0, walk_end = 0;
  Region* regions = nullptr;
  uint64_t capacity = 0, most_pages = 0;
  uint64_t inverted = kFile | kZero, all_of = kFile | kZero, any_of = kPresent | kSwapped;
  uint64_t returned = 0;
};

// The parts of `ranges` that hold own pages, if the kernel can tell.
std::optional<std::vector<Range>> scan(const Descriptor& map, const std::vector<Range>& ranges) {
  static const bool kIsDisabled = getenv("MVEE_TEST_NO_PAGEMAP_SCAN") != nullptr;
  std::array<Region, 256> regions;
  std::vector<Range> found;
  Scan request{.start = ranges.front().start,
               .end = ranges.back().end,
               .regions = regions.data(),
               .capacity = regions.size()};
  for (auto first = ranges.begin(); request.start < request.end; request.start = request.walk_end) {
    const int count = kIsDisabled ? -1 : ioctl(map.get(), _IOWR('f', 16, Scan), &request);
    if (count < 0) return std::nullopt;
    for (const Region& region : std::span(regions).first(count)) {
      while (first != ranges.end() && first->end <= region.start) ++first;
      const uint64_t start = std::max(region.start, found.empty() ? 0 : found.back().end);
      for (auto range = first; range != ranges.end() && range->start < region.end; ++range) {
        const Range part{std::max(range->start, start), std::min(range->end, region.end)};
        if (part.start < part.end) found.push_back(part);
      }
    }
  }
  return found;
}

}  // namespace

OwnPages find_own_pages(pid_t pid, const std::vector<Range>& ranges) {
  constexpr uint64_t kExclusive = uint64_t{1} << 56, kFile = uint64_t{1} << 61;
  constexpr uint64_t kSwapped = uint64_t{1} << 62, kPresent = uint64_t{1} << 63;
  constexpr uint64_t kCheapGap = 32 * kPageSize;
  if (ranges.empty()) return {};
  const Descriptor map(open(fmt::format("/proc/{}/pagemap", pid).c_str(), O_RDONLY | O_CLOEXEC));
  const std::optional<std::vector<Range>> scanned = scan(map, ranges);
  const std::vector<Range>& parts = scanned ? *scanned : ranges;

  OwnPages own{.may_hold_zero_page = !scanned};
  std::array<uint64_t, 2048> entries;
  Range loaded;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    for (uint64_t address = part->start; address < part->end; address += kPageSize) {
      if (address >= loaded.end) {
        const uint64_t limit = address + entries.size() * kPageSize;
        auto last = part;
        while (last->end < limit && last + 1 != parts.end() &&
               last[1].start - last->end < kCheapGap)
          ++last;
        loaded = {address, std::min(last->end, limit)};
        const auto size = static_cast<ssize_t>(loaded.size() / kPageSize * sizeof entries[0]);
        const auto offset = static_cast<off_t>(address / kPageSize * sizeof entries[0]);
        if (pread(map.get(), entries.data(), size, offset) != size) {
          throw Unusable{fmt::format("mvee cannot read /proc/{}/pagemap", pid)};
        }
      }
      const uint64_t entry = entries[(address - loaded.start) / kPageSize];
      if ((entry & (kPresent | kSwapped)) == 0 || (entry & kFile) != 0) continue;
      own.pages.push_back({address, (entry & (kPresent | kExclusive)) == kPresent});
    }
  }
  return own;
}

bool merges_equal_pages() {
  const std::string shared = read_file("/sys/kernel/mm/ksm/pages_shared");
  return !shared.empty() && shared[0] != '0';
}

}  // namespace mvee
