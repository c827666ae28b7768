// The report and the log replace their files, so a slip such as `mvee --log ./server config` would
// destroy one.
#pragma once

#include "ghumvee/cli/options.h"

namespace mvee {

// Throws a Failure if either names a program, the config file, the key file or the other.
void refuse_overwriting(const Options& options, const std::string& config_path);

}  // namespace mvee
