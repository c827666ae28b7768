// --variant-env: variables that differ between variants, and that they may pass on when they exec.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

using Environment = std::vector<std::string>;

// What `variant` starts with, if mvee itself started with `inherited`.
Environment first_environment(const Settings& settings, unsigned variant, Environment inherited);

// What each variant passes to the exec at which it is stopped, the leader in `leaders_args`. Empty
// unless there are such variables, and all of it can be read.
std::vector<Environment> passed_environments(const Thread& thread,
                                             const syscalls::Arguments& leaders_args);

// Whether the call is an exec that differs only in variables which each variant still has as it
// got them.
bool passes_own_variables(const Thread& thread);

}  // namespace mvee
