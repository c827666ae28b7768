#include "ghumvee/debug/detach.h"

#include <fmt/core.h>
#include <sys/syscall.h>

namespace mvee {
namespace {

// True if it had to wait, during which other fibers may have let their tasks go on.
bool stop_task(Task& task) {
  if (task.death() || task.is_stopped()) return false;
  const Registers before = task.registers;
  task.halt();
  // It was in a call that GHUMVEE runs for the program, whose own registers were there already.
  const uint64_t pc = task.registers.pc();
  if (pc == task.runtime().call_return() || pc == task.runtime().report_return()) {
    task.registers = before;
  }
  return true;
}

void for_each_task(const Process& process, const std::function<void(Thread&, unsigned)>& action) {
  std::vector<std::shared_ptr<Thread>> threads;
  for (Thread* thread : process.threads) {
    if (!thread->has_exited) threads.push_back(thread->shared_from_this());
  }
  for (const auto& thread : threads) {
    for (unsigned v = 0; v < thread->size(); ++v) {
      try {
        if (!thread->task(v).death()) action(*thread, v);
      } catch (const TaskGone&) {  // NOLINT(bugprone-empty-catch): the others are still of use
      }
    }
  }
}

}  // namespace

Lines detach_process(Thread& thread) {
  Process& process = *thread.process;
  // When mvee ends, the kernel would hang up on a stopped process that is left in its job.
  try {
    if (!thread.leader().death()) thread.leader().call(SYS_setsid);
  } catch (const TaskGone&) {  // NOLINT(bugprone-empty-catch)
  }
  // A thread that is still traced when mvee ends would take its whole process with it.
  for (bool has_waited = true; std::exchange(has_waited, false);) {
    for_each_task(process,
                  [&](Thread& member, unsigned v) { has_waited |= stop_task(member.task(v)); });
  }

  Lines commands = {"the variants are left stopped. To look at them:"};
  Lines pids;
  for_each_task(process, [&](Thread& member, unsigned v) {
    Task& task = member.task(v);
    task.registers = member.program_registers(v);
    // The call must not run once the task is let go.
    task.registers.leave_call();
    task.detach_stopped();
    member.wake();
    if (&member != &thread) return;
    commands.push_back(fmt::format("  gdb -p {}    # variant {}", process.pids[v], v));
    pids.push_back(std::to_string(process.pids[v]));
  });
  commands.push_back("They cannot go on without the monitor. To end them: kill -KILL " +
                     joined(pids, " "));
  return commands;
}

}  // namespace mvee
