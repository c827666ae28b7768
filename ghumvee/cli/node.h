// The command line of `mvee node`.
#pragma once

#include <string>
#include <vector>

namespace mvee {

void node(const std::vector<std::string>& arguments);

}  // namespace mvee
