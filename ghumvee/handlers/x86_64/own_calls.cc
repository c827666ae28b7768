// The one call that only x86-64 has and that needs a handler: arch_prctl.
#include <asm/prctl.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/hidden_memory.h"

namespace mvee {
namespace {

// The kernel's answer is overwritten when the task is resumed with its saved registers.
void set_segment_base(Thread& thread, unsigned long long user_regs_struct::*base) {
  if (thread.args()[1] >= replication::kUserSpaceEnd - replication::kPageSize) {
    return thread.set_result(-EPERM);
  }
  for (unsigned v = 0; v < thread.size(); ++v) thread.task(v).registers.*base = thread.args(v)[1];
  thread.set_result(0);
}

void get_gs(Thread& thread) {
  bool stored = true;
  for (unsigned v = 0; v < thread.size(); ++v) {
    const uint64_t base = thread.task(v).registers.gs_base;
    stored &=
        thread.task(v).memory().put(thread.args(v)[1], base == monitor_gs(thread, v) ? 0 : base);
  }
  thread.set_result(stored ? 0 : -EFAULT);
}

void handle_arch_prctl(Thread& thread) {
  switch (static_cast<int>(thread.args()[0])) {
    case ARCH_SET_FS:
      return set_segment_base(thread, &user_regs_struct::fs_base);
    case ARCH_SET_GS:
      set_segment_base(thread, &user_regs_struct::gs_base);
      if (thread.leader().registers.result() == 0) surrender_gs(thread);
      return;
    case ARCH_GET_GS:
      return get_gs(thread);
    case ARCH_GET_FS:
    case ARCH_GET_CPUID:
    case ARCH_SET_CPUID:
    case ARCH_GET_XCOMP_SUPP:
    case ARCH_GET_XCOMP_PERM:
    case ARCH_REQ_XCOMP_PERM:
      return run_everywhere(thread);
    default:
      // Such as mapping the kernel's vDSO again, or a shadow stack, which injected calls would
      // break.
      return thread.set_result(-EINVAL);
  }
}

}  // namespace

Handler find_handler_of_isa(uint64_t number) {
  return number == SYS_arch_prctl ? handle_arch_prctl : nullptr;
}

}  // namespace mvee
