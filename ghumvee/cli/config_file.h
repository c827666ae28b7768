// Options from a TOML file, with the long option names as keys, and its [[hook]] tables.
#pragma once

#include <string>

#include "ghumvee/cli/options.h"

namespace mvee {

// Throws a Failure that names the file, and the line where there is one.
void apply_config_file(const std::string& path, Options& options);

}  // namespace mvee
