// What mvee lacks on an instruction set other than x86-64.
#pragma once

#include <optional>

#include "ghumvee/cli/options.h"
#include "ghumvee/process/observer.h"

namespace mvee {

// The slices take pages of 4 KiB, and all the address space that the instruction set usually has.
// False leaves errno set.
bool has_usual_address_space();

// Throws a Failure for what cannot be done here. What only costs speed is turned off, and becomes
// the gap.
std::optional<Gap> fit_to_isa(Options& options);

}  // namespace mvee
