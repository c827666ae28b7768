// What entry.S calls, on the hidden stack.
#include "ipmon/kernel.h"
#include "ipmon/roles.h"

namespace mvee::ipmon {
namespace {

bool replicate(ThreadBlock& thread, uint64_t number, const syscalls::Arguments& args,
               int64_t& result) {
  return thread.variant == 0 ? lead(thread, number, args, result)
                             : follow(thread, number, args, result);
}

}  // namespace

extern "C" void ipmon_syscall(Frame& frame, ThreadBlock& thread) {
  const uint64_t number = frame.rax;
  if (number >= replication::kReadTsc || (thread.judged[number / 64] >> number % 64 & 1) != 0)
    return;
  replication::PrivateMemory& memory = thread.process->private_memory[thread.variant];
  int64_t result = 0;
  if (replication::is_private_call(number, frame.args, memory)) {
    if (thread.level != syscalls::Level::Full) return;
    if (thread.clocks != nullptr && !begin_memory_call(thread)) return;
    if (thread.variant == 0) ++thread.group->in_process_calls[number];
    result = replication::run_private_call(
        number, frame.args, memory, [&](uint64_t own_number, const syscalls::Arguments& args) {
          return own_call(thread, own_number, args);
        });
    if (thread.clocks != nullptr) ipmon_end_operation(0, thread);
  } else if (replication::is_plain_file_mapping(number, frame.args)) {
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
  int64_t ticks = 0;
  if (!replicate(thread, replication::kReadTsc, {}, ticks)) return;
  const bool with_processor = static_cast<const uint8_t*>(pointer_to(thread.target))[1] == 0x01;
  thread.target += with_processor ? 3 : 2;
  frame.rax = static_cast<uint32_t>(ticks);
  frame.args[2] = static_cast<uint64_t>(ticks) >> 32;
  if (with_processor) frame.rcx = 0;
}

}  // namespace mvee::ipmon
