#include "ghumvee/cli/own_process.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <vector>

#include "ghumvee/base/error.h"

namespace mvee {

void close_inherited_descriptors() {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir("/proc/self/fd"), closedir);
  if (!directory) throw Failure("cannot read /proc, which must be mounted: " + error_text(errno));
  std::vector<int> inherited;
  while (const dirent* entry = readdir(directory.get())) {
    const auto fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (entry->d_name[0] != '.' && fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0) {
      inherited.push_back(fd);
    }
  }
  for (const int fd : inherited) close(fd);
}

void take_default_action(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

void die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // any core file is the program's
  take_default_action(signal);
}

}  // namespace mvee
