// Finds the program to run, and says why not before any variant is started.
#pragma once

#include <string>
#include <vector>

#include "ghumvee/policy/settings.h"

namespace mvee {

// Looks up the first word as execvp does, including its use of /bin/sh for a script without "#!".
// Throws a Failure with status 127 if the program or its interpreter is missing, and 126 if it
// cannot be run under the monitor.
Command find_program(const std::vector<std::string>& command);

}  // namespace mvee
