// `mvee study`: hands over to the Python program in study/, so that the monitor links none of it.
#pragma once

#include <string>
#include <vector>

namespace mvee {

// Throws Failure if the program or Python is missing.
[[noreturn]] void study(const std::vector<std::string>& arguments);

}  // namespace mvee
