#include "ghumvee/process/own_files.h"

#include <filesystem>

namespace mvee {

std::set<FileId> find_own_files() {
  std::set<FileId> own;
  std::set<FileId> inherited;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end;
       !error && entry != end; entry.increment(error)) {
    const int fd = std::stoi(entry->path().filename());
    struct stat status {};
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) continue;
    (fcntl(fd, F_GETFD) == FD_CLOEXEC ? own : inherited).insert(FileId::of(status));
  }
  std::erase_if(own, [&](FileId id) { return inherited.contains(id); });
  return own;
}

}  // namespace mvee
