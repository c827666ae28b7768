// Where the scattered layout puts a mapping: into a cell of its own, which every variant has at
// another place. replication/address_map.h describes the bands of cells.
#pragma once

#include "loader/plan/slices.h"

namespace mvee::loader {

struct CellRequest {
  uint64_t length = 0;
  bool is_code = false;
  // Programs reserve more than they need and trim it to an alignment, which takes the same calls in
  // every variant only if the reservation is aligned alike.
  bool keeps_alignment = false;
};

// Proposes offsets into the slice until `map_at` returns anything but -EEXIST. That is also the
// result if no cell is large enough, or free.
int64_t place_in_cell(const CellRequest& request, const Random& random,
                      const std::function<int64_t(uint64_t offset)>& map_at);

// Whether these offsets stay in one piece in every variant.
bool stays_whole(replication::Range offsets);

}  // namespace mvee::loader
