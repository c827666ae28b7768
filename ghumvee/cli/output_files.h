// The report and the log replace their files, so a slip such as `mvee --log ./server config` would
// destroy one.
#pragma once

#include "ghumvee/cli/options.h"

namespace mvee {

// Throws a Failure if either names a program, the config file or the key file.
void refuse_overwriting_inputs(const Options& options, const std::string& config_path);

}  // namespace mvee
