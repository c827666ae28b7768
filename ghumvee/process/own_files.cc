#include "ghumvee/process/own_files.h"

#include "ghumvee/base/listing.h"

namespace mvee {

std::set<FileId> find_own_files() {
  std::set<FileId> own;
  std::set<FileId> inherited;
  for (const int fd : numbered_entries("/proc/self/fd")) {
    struct stat status {};
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) continue;
    (fcntl(fd, F_GETFD) == FD_CLOEXEC ? own : inherited).insert(FileId::of(status));
  }
  std::erase_if(own, [&](FileId id) { return inherited.contains(id); });
  return own;
}

}  // namespace mvee
