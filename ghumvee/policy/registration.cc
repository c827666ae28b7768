#include "ghumvee/policy/registration.h"

#include <sys/syscall.h>

#include "ipmon/image.h"
#include "syscalls/table/lookup.h"

namespace mvee {

ipmon::patch::Registration make_registration(const Settings& settings,
                                             const loader::Runtime& runtime) {
  using syscalls::Level;
  const ipmon::Header& header = ipmon::header();
  ipmon::patch::Registration registration{
      .entry = runtime.ipmon() + header.take_call,
      .tsc_entry = settings.ipmon == Level::Off ? 0 : runtime.ipmon() + header.take_tsc_read,
      .gate = runtime.ipmon() + header.gate_return,
      .helper = runtime.ipmon() + header.own_return,
      .leave = runtime.ipmon() + header.leave_return,
      .exempt_start = runtime.base + STUB_BASE,
      .exempt_end = runtime.vdso_sites().start,
  };
  for (const syscalls::Call& call : syscalls::all_calls()) {
    if (call.relaxed_from.file <= settings.widest_level()) registration.whitelist.add(call.number);
  }
  if (settings.ipmon == Level::Full) {
    for (const unsigned number :
         {SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_mremap}) {
      registration.whitelist.add(number);
    }
  }
  // The agents are called directly, and need these to wait.
  for (const unsigned number :
       {SYS_futex, SYS_sched_yield, SYS_clock_gettime, SYS_restart_syscall}) {
    registration.unguarded.add(number);
  }
  return registration;
}

}  // namespace mvee
