// Turns C++ and Rust symbols into the names in the source. The only user of libiberty.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mvee::image {

enum class Parameters : bool { Omit, Keep };

bool is_mangled(std::string_view name);

// A name that is not mangled, or not validly, stays as it is. Each call may cost a fork.
std::vector<std::string> demangle(std::vector<std::string> names,
                                  Parameters parameters = Parameters::Omit);

}  // namespace mvee::image
