#include "ghumvee/tracee/kernel_patch.h"

#include <sys/syscall.h>

#include "ghumvee/base/error.h"

namespace mvee {
namespace {

int request(const Task& task, int operation, uint64_t address, uint64_t data) {
  if (task.death()) throw TaskGone{};
  if (syscall(SYS_ptrace, long{operation}, long{task.tid()}, address, data) == 0) return 0;
  if (errno == ESRCH) throw TaskGone{};
  return errno;
}

}  // namespace

int register_ipmon(const Task& task, const ipmon::patch::Registration& registration) {
  return request(task, ipmon::patch::kRegister, sizeof registration,
                 reinterpret_cast<uint64_t>(&registration));
}

void enable_ipmon(const Task& task, uint64_t gs_base) {
  if (const int error = request(task, ipmon::patch::kEnable, 0, gs_base)) {
    throw Failure("the kernel will not hand calls to IP-MON: " + error_text(error));
  }
}

}  // namespace mvee
