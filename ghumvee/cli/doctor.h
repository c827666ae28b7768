// `mvee doctor`: what this kernel and CPU allow, and what is lost without it.
#pragma once

#include <string>
#include <vector>

namespace mvee {

// Returns the exit status: 0 if mvee can run here.
int doctor(const std::vector<std::string>& arguments);

}  // namespace mvee
