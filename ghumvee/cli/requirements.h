// What mvee asks of the kernel and the CPU. Each feature is tried, since a version number or a
// configuration says nothing about a container's profile or a security module.
#pragma once

#include <string>
#include <vector>

namespace mvee {

struct Feature {
  const char* name;
  const char* purpose;
  const char* loss = nullptr;  // what is lost without it; null if mvee cannot run at all
  std::string obstacle;        // empty if it is available
};

std::vector<Feature> try_features();

}  // namespace mvee
