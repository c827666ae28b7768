// Chooses the leader's address for a mapping that is compared, such that every follower can have it
// at the same place.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

class Room {
 public:
  // Returns what mmap does; -EEXIST asks for another proposal.
  using MapAt = std::function<int64_t(uint64_t address)>;

  // See loader::CellRequest.
  Room(const Thread& thread, bool is_code, bool keeps_alignment = false);
  // For what lies at `address` already.
  static Room around(const Thread& thread, uint64_t address);

  [[nodiscard]] int64_t place(uint64_t length, uint64_t alignment, const MapAt& map_at) const;
  void release(uint64_t address, uint64_t length) const { allocator_.release(address, length); }
  [[nodiscard]] bool accepts_hint(uint64_t address, uint64_t length) const {
    return allocator_.used().contains(address, length);
  }
  // Whether the followers can have all of this, if the leader can.
  [[nodiscard]] bool suits_followers(uint64_t address, uint64_t length) const;

 private:
  const Thread& thread_;
  replication::Allocator& allocator_;
  bool is_code_;
  bool keeps_alignment_;
};

}  // namespace mvee
