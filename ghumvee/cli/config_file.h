// Options from a TOML file, with the long option names as keys, and its [[hook]] tables.
#pragma once

#include <string>
#include <vector>

#include "ghumvee/cli/option_table.h"

namespace mvee {

struct Config {
  std::string source;  // the file, as messages name it
  std::vector<Choice> choices;
  std::vector<DeclaredHook> hooks;
};

// These throw a Failure that names the source, and the line where there is one.
Config read_config_file(const std::string& path);
Config parse_config(const std::string& source, std::string_view text);

}  // namespace mvee
