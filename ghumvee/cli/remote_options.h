// What --remote means for the other options.
#pragma once

#include "ghumvee/cli/options.h"

namespace mvee {

// Throws Failure for what a remote follower cannot do. Precondition: all options have been applied.
void settle_remote_options(Options& options);

}  // namespace mvee
