#include "ghumvee/process/room.h"

#include "ghumvee/base/random.h"
#include "loader/plan/cells.h"

namespace mvee {

Room::Room(const Thread& thread, bool is_code, bool keeps_alignment)
    : thread_(thread),
      allocator_(is_code ? thread.space().code_room : thread.space().mapped_room),
      is_code_(is_code),
      keeps_alignment_(keeps_alignment) {}

Room Room::around(const Thread& thread, uint64_t address) {
  const replication::AddressMap& map = thread.run.variants[0].map;
  return {thread, map.at(replication::zone::kCode).contains(address)};
}

int64_t Room::place(uint64_t length, uint64_t alignment, const MapAt& map_at) const {
  const replication::AddressMap& map = thread_.run.variants[0].map;
  if (map.is_scattered()) {
    const bool is_aligned = keeps_alignment_ || alignment > replication::kPageSize;
    const int64_t result =
        loader::place_in_cell({length, is_code_, is_aligned}, secret_random, [&](uint64_t offset) {
          const uint64_t address = map.address_of(offset);
          return suits_followers(address, length) ? map_at(address) : -EEXIST;
        });
    if (result != -EEXIST) return result;
  }
  return allocator_.place(length, alignment, map_at);
}

bool Room::suits_followers(uint64_t address, uint64_t length) const {
  const replication::AddressMap& map = thread_.run.variants[0].map;
  if (!map.is_scattered() || !map.contains(address)) return true;
  const Range extent{0, replication::align_up(length)};
  if (!loader::stays_whole(extent.shifted(map.place_of(address)))) return false;
  // A trampoline lies near its code, and so in another cell in each variant.
  for (unsigned variant = 1; variant < thread_.size(); ++variant) {
    const Range own = extent.shifted(thread_.run.translate(address, variant));
    if (thread_.space().overlaps_monitor(variant, own)) return false;
  }
  return true;
}

}  // namespace mvee
