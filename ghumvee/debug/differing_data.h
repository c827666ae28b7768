// Works out what the bytes or words are in which two calls differ.
#pragma once

#include "ghumvee/debug/finding.h"

namespace mvee {

struct Comparison {
  std::span<const Arrival> arrivals;
  unsigned variant;  // the one that disagrees
  std::function<std::optional<AddressMeaning>(unsigned variant, uint64_t value)> meaning_of;
  replication::AddressMap leader_map;
  replication::AddressMap own_map;
  bool keeps_offsets;
};

// Fills in the argument, the offset, each variant's excerpt and meaning, and the hint. Returns a
// phrase such as "buf differs from byte 16".
std::string explain_difference(const Comparison& sides, const Difference& difference,
                               Finding& finding);

}  // namespace mvee
