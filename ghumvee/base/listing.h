// Listing the folders of /proc that hold processes or descriptors.
#pragma once

#include <charconv>
#include <filesystem>
#include <string>
#include <vector>

namespace mvee {

// Leaves out other names, and is empty if the folder cannot be read.
inline std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    int number = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc{}) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

}  // namespace mvee
