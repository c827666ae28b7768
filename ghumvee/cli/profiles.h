// Application profiles: config files that apply by the program's name.
#pragma once

#include <optional>
#include <string>

#include "ghumvee/cli/config_file.h"

namespace mvee {

std::vector<std::string> profile_folders();

// The user's own profile of that name, or else the machine's, or else a built-in one.
std::optional<Config> find_profile(const std::string& name);

// Applies what the user's `own` choices leave open, and notes that in `options`.
void apply_profile(const Config& profile, const std::vector<Choice>& own, Options& options);

}  // namespace mvee
