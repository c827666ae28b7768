// Where mvee looks for files of its own.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "ghumvee/base/files.h"

namespace mvee {

// mvee's folder under an XDG variable, or else under `in_home`. There is none without a HOME.
inline std::optional<std::string> user_folder(const char* variable, const char* in_home) {
  const char* const chosen = getenv(variable);
  if (chosen != nullptr && *chosen != '\0') return std::string(chosen) + "/mvee";
  const char* const home = getenv("HOME");
  if (home == nullptr) return std::nullopt;
  return std::string(home) + '/' + in_home + "/mvee";
}

// An installed mvee finds the rest of itself from here, wherever its prefix has been moved.
inline std::string own_folder() {
  const std::string executable = read_link("/proc/self/exe");
  return executable.substr(0, executable.rfind('/'));
}

}  // namespace mvee
