// The command line and the config file, turned into one value.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ghumvee/debug/options.h"
#include "ghumvee/policy/settings.h"

namespace mvee {

struct Options {
  Settings settings;
  std::vector<std::string> command;  // never empty, and exactly as typed
  std::optional<std::string> report;
  DebugOptions debug;
};

// Returns nullopt after printing --help or --version. Throws Failure on bad usage.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace mvee
