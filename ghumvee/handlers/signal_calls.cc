// Calls that change what a signal does. GHUMVEE keeps track of actions and masks.
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/signals.h"

namespace mvee {

void handle_sigaction(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const auto signal = static_cast<uint32_t>(args[0]);
  const auto action =
      args[1] == 0 ? std::nullopt : thread.leader().memory().get<SignalAction>(args[1]);
  const bool is_valid = action && args[3] == sizeof action->mask && signal >= 1 && signal < NSIG &&
                        signal != SIGKILL && signal != SIGSTOP;
  // It is noted first, because a signal may come as soon as the leader has made the call.
  if (is_valid) (*thread.process->actions)[signal] = *action;
  run_everywhere(thread);
}

void handle_sigprocmask(Thread& thread) {
  run_in_leader(thread, false);
  const uint64_t mask = thread.leader().signal_mask();
  if (std::exchange(thread.blocked_signals, mask) == mask) return;
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    thread.task(variant).set_signal_mask(mask);
  }
}

void handle_sigreturn(Thread& thread) {
  for (const auto& task : thread.tasks) task->return_from_signal();
  thread.blocked_signals = thread.leader().signal_mask();
  // A damaged frame has raised SIGSEGV, which each variant must meet by itself.
  for (const auto& task : thread.tasks) {
    if (task->registers.in_call()) return;
  }
  thread.leader().collect_signals();
}

void handle_sigtimedwait(Thread& thread) {
  const uint64_t address = thread.args()[1];
  if (run_in_leader(thread, true) <= 0 || address == 0) return;
  std::optional<siginfo_t> signal = thread.leader().memory().get<siginfo_t>(address);
  if (!signal) return;
  if (thread.process->pid() == thread.run.first_process()) thread.run.relay.accept(*signal);
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    thread.task(variant).memory().put(thread.args(variant)[1],
                                      translate_signal(thread, *signal, variant));
  }
}

}  // namespace mvee
