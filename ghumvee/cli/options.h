// The command line and the config file, turned into one value.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ghumvee/debug/options.h"
#include "ghumvee/policy/settings.h"
#include "ghumvee/recovery/options.h"
#include "ghumvee/remote/options.h"

namespace mvee {

struct Options {
  Settings settings;
  std::vector<std::string> command;  // never empty, and exactly as typed
  std::optional<std::string> report;
  DebugOptions debug;
  RecoveryOptions recovery;
  RemoteOptions remote;

  std::optional<std::string> profile;  // as asked for
  struct AppliedProfile {
    std::string source;
    std::string effect;  // what it sets that the user has not
  };
  std::optional<AppliedProfile> applied_profile;
};

// Returns nullopt after printing --help or --version. Throws Failure on bad usage.
std::optional<Options> parse_options(int argc, char** argv);

struct NodeOptions {
  std::string listen;
  std::string key_file;
};

// The same for the words after `mvee node`.
std::optional<NodeOptions> parse_node_options(const std::vector<std::string>& words);

}  // namespace mvee
