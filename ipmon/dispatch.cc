// What entry.S calls, on the hidden stack.
#include <linux/audit.h>

#include "ipmon/kernel.h"
#include "ipmon/kernel_patch.h"
#include "ipmon/roles.h"
#include "replication/bookkeeping.h"

namespace mvee::ipmon {
namespace {

bool replicate(ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args,
               int64_t& result) {
  return thread.leads() ? lead(thread, number, args, result) : follow(thread, number, args, result);
}

extern "C" [[gnu::visibility("hidden")]] const char ipmon_leave_sharing_gs[];

// Other threads use the exchange while this one waits.
class ProgramGs {
 public:
  explicit ProgramGs(ThreadBlock& thread)
      : thread_(thread),
        base_(thread.gs_exchange == nullptr ? 0 : thread.gs_exchange->program_gs) {}
  ProgramGs(const ProgramGs&) = delete;
  ProgramGs& operator=(const ProgramGs&) = delete;
  ~ProgramGs() {
    if (thread_.gs_exchange == nullptr) return;
    *thread_.gs_exchange = {address_of(&thread_.porch), base_, thread_.target};
    thread_.target = address_of(ipmon_leave_sharing_gs);
  }

 private:
  ThreadBlock& thread_;
  uint64_t base_;
};

bool passes_screening(const ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args) {
  const ThreadBlock::Screening& screening = thread.screening;
  if ((screening.trapped[number / 64] >> number % 64 & 1) != 0) return false;
  if ((screening.filtered[number / 64] >> number % 64 & 1) == 0) return true;
  if (screening.vdso.contains(thread.target) && !replication::leaves_vdso(number, args[0])) {
    return true;
  }
  const seccomp_data call{static_cast<int>(number),
                          AUDIT_ARCH_X86_64,
                          thread.target + 2,
                          {args[0], args[1], args[2], args[3], args[4], args[5]}};
  return screening.chain != ThreadBlock::Screening::kNotStored &&
         thread.process->own_filters.allows_call(screening.chain, call);
}

}  // namespace

extern "C" void ipmon_syscall(Frame& frame, ThreadBlock& thread) {
  const ProgramGs program_gs(thread);
  const uint64_t number = frame.rax;
  if (number >= replication::kReadTsc || !passes_screening(thread, number, frame.args)) return;
  replication::PrivateMemory& memory = thread.process->private_memory[thread.variant];
  int64_t result = 0;
  if (replication::is_private_call(number, frame.args, memory)) {
    if (thread.level != syscalls::Level::Full) return;
    if (thread.clocks != nullptr && !begin_memory_call(thread)) return;
    if (thread.variant == 0) ++thread.group->in_process_calls[number];
    note_memory_call(thread.process->ledger, number, frame.args);
    result = replication::run_private_call(
        number, frame.args, memory, [&](uint64_t own_number, const syscalls::Arguments& args) {
          return own_call(thread, own_number, args);
        });
    if (thread.clocks != nullptr) ipmon_end_operation(0, thread);
  } else if (replication::is_plain_file_mapping(number, frame.args)) {
    note_memory_call(thread.process->ledger, number, frame.args);
    if (thread.level != syscalls::Level::Full || thread.clocks != nullptr ||
        !map_lent_file(thread, frame.args, result))
      return;
  } else if (!replicate(thread, number, frame.args, result)) {
    return;
  }
  thread.target += 2;
  frame.rax = result;
  frame.rcx = thread.target;
  frame.r11 = frame.flags;
}

extern "C" void ipmon_read_tsc(Frame& frame, ThreadBlock& thread) {
  const ProgramGs program_gs(thread);
  int64_t ticks = 0;
  if (!replicate(thread, replication::kReadTsc, {}, ticks)) return;
  const bool with_processor = static_cast<const uint8_t*>(pointer_to(thread.target))[1] == 0x01;
  thread.target += with_processor ? 3 : 2;
  frame.rax = static_cast<uint32_t>(ticks);
  frame.args[2] = static_cast<uint64_t>(ticks) >> 32;
  if (with_processor) frame.rcx = 0;
}

extern "C" uint8_t ipmon_admit_operation(uint64_t address, ThreadBlock& thread) {
  if (!ipmon_begin_operation(address, thread)) return IPMON_MUST_TRAP;
  return thread.hidden_zones.contains(address) ? IPMON_ADMITTED_WITHOUT_KEY : IPMON_ADMITTED;
}

extern "C" patch::Answer ipmon_take_call(Frame& frame, ThreadBlock& thread) {
  const uint64_t site = thread.target;
  if (!thread.watched_code.contains(site)) ipmon_syscall(frame, thread);
  if (thread.target == site) return {};
  return {patch::Answer::Action::Complete, frame.rax};
}

extern "C" patch::Answer ipmon_take_tsc_read(Frame& /*frame*/, ThreadBlock& thread) {
  int64_t ticks = 0;
  if (!replicate(thread, replication::kReadTsc, {}, ticks)) return {};
  return {patch::Answer::Action::Complete, static_cast<uint64_t>(ticks)};
}

}  // namespace mvee::ipmon
