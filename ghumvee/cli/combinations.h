// What the options mean for each other.
#pragma once

#include "ghumvee/cli/options.h"

namespace mvee {

// Throws Failure for options that rule each other out, and sets what one implies for another.
// Precondition: every choice has been applied, a profile's too.
void settle_combinations(Options& options);

}  // namespace mvee
