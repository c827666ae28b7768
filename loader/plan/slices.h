// Which addresses each variant gets, for the run and for each program that it executes.
#pragma once

#include <functional>
#include <vector>

#include "loader/plan/layout.h"
#include "replication/address_map.h"

namespace mvee::loader {

using Random = std::function<uint64_t()>;

std::vector<replication::AddressMap> draw_slices(Layout layout, unsigned variants,
                                                 const Random& random);

// A page-aligned start for `size` bytes within `range`.
uint64_t draw_place(replication::Range range, uint64_t size, const Random& random);

// Offsets into the slice, the same for every variant.
struct Places {
  uint64_t executable = 0;
  uint64_t stack_top = 0;
  uint64_t stack_padding = 0;  // between the strings and the vectors, as the kernel leaves some
  replication::Range code;     // room for the interpreter, libraries and executable memory
  replication::Range mapped;
  replication::Range heap;
  replication::Range private_mappings;
};

// An executable stack is code, and so lies in the zone that the `code` layout keeps apart.
Places draw_places(uint64_t executable_alignment, bool executable_stack, const Random& random);

// For the scattered layout, where `code` and `mapped` only take what finds no cell.
void make_way_for_cells(Places& places, const Random& random);

}  // namespace mvee::loader
