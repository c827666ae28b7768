// Works out what the bytes or words are in which two calls differ.
#pragma once

#include <deque>

#include "ghumvee/debug/finding.h"

namespace mvee {

// Fills in the argument, the offset, each variant's excerpt and meaning, and the hint. Returns a
// phrase such as "buf differs from byte 16".
std::string explain_difference(const Thread& thread, unsigned variant, const Difference& difference,
                               const std::deque<VariantView>& views, Finding& finding);

}  // namespace mvee
