// What the user has asked to be told.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mvee {

struct Probe {
  enum class Kind : uint8_t { Break, HardwareBreak, Watch };
  Kind kind;
  std::string location;
};

struct DebugOptions {
  std::optional<std::string> log;
  std::vector<Probe> probes;
  std::vector<std::string> tolerated;  // descriptor numbers and paths
  bool detach = false;                 // instead of killing variants that have diverged
};

}  // namespace mvee
