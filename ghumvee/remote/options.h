// What the user chose for followers on other hosts.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mvee {

struct RemoteOptions {
  struct Node {
    std::string address;  // as typed
    std::string build;    // from --variant-exec: a path on that host
  };
  std::vector<Node> nodes;  // the first hosts the last variant
  std::optional<std::string> key_file;
};

}  // namespace mvee
