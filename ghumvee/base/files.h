// Reading the small files of /proc.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <compare>
#include <string>

#include "ghumvee/base/descriptor.h"

namespace mvee {

// Empty if the file cannot be read.
inline std::string read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> chunk;
  for (ssize_t size = 0; file && (size = read(file.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), size);
  }
  return text;
}

inline std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return {target.data(), size < 0 ? 0 : static_cast<size_t>(size)};
}

// A number from /proc/PID/status, or 0.
inline uint64_t status_field(pid_t pid, const std::string& name, int base) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
  const size_t at = status.find("\n" + name + ":");
  return at == std::string::npos ? 0 : std::strtoull(&status[at + name.size() + 2], nullptr, base);
}

struct FileId {
  dev_t device = 0;
  ino_t inode = 0;

  static FileId of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  auto operator<=>(const FileId&) const = default;
};

}  // namespace mvee
