#include "ghumvee/process/signals.h"

#include <sys/syscall.h>

#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/process/peer.h"
#include "replication/results.h"

namespace mvee {
namespace {

constexpr uint64_t kHarmless =
    signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
constexpr uint64_t kStopping =
    signal_bit(SIGSTOP) | signal_bit(SIGTSTP) | signal_bit(SIGTTIN) | signal_bit(SIGTTOU);

bool is_ignored(const Thread& thread, int signal) {
  const uint64_t handler = (*thread.process->actions)[signal].handler;
  return handler == SignalAction::kIgnore ||
         (handler == SignalAction::kDefault && (signal_bit(signal) & kHarmless) != 0);
}

// Mirrors what the kernel does to the mask and the action when it starts a handler.
void note_handler_start(Thread& thread, int signal, uint64_t mask) {
  SignalAction& action = (*thread.process->actions)[signal];
  thread.blocked_signals =
      mask | action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(signal));
  if ((action.flags & SA_RESETHAND) != 0) action.handler = SignalAction::kDefault;
}

bool has_been_continued(const Task& task) {
  return (status_field(task.tid(), "ShdPnd", 16) & signal_bit(SIGCONT)) != 0;
}

void act_without_handler(Thread& thread, const siginfo_t& signal) {
  if (is_ignored(thread, signal.si_signo)) {
    thread.leader().set_signal_mask(thread.leader().signal_mask());
    return;
  }
  thread.run.observer.signal_delivered(thread, signal);
  if ((signal_bit(signal.si_signo) & kStopping) == 0) return thread.leader().suffer(signal);
  // Whoever will continue this process may be waiting for the token.
  thread.release_token();
  thread.leader().suffer(has_been_continued(thread.leader()) ? siginfo_t{} : signal);
  thread.acquire_token();
}

}  // namespace

SignalFate decide_fate(Thread& thread, siginfo_t& signal) {
  if (thread.process->pid() == thread.run.first_process() && !thread.run.relay.accept(signal)) {
    return SignalFate::Drop;
  }
  // This is how the kernel ends an execve that has failed after giving up the old program.
  if (thread.process->state == Process::State::Executing && signal.si_signo == SIGSEGV &&
      signal.si_code == SI_KERNEL) {
    return SignalFate::Pass;
  }
  if (signal.si_signo == SIGSTOP) thread.stopped_itself = signal.si_pid == thread.visible_tid;
  if (is_ignored(thread, signal.si_signo)) return SignalFate::Drop;
  // Other processes may see this one's stores, so all variants must stop or die at the same point.
  if ((*thread.process->actions)[signal.si_signo].has_handler() ||
      thread.group().has_other_processes()) {
    return SignalFate::Hold;
  }
  return SignalFate::Pass;
}

siginfo_t translate_signal(const Thread& thread, siginfo_t signal, unsigned variant) {
  if (signal.si_code < 0 && signal.si_code != SI_TKILL && signal.si_code != SI_SIGIO) {
    const auto word = reinterpret_cast<uint64_t>(signal.si_value.sival_ptr);
    signal.si_value.sival_ptr =
        reinterpret_cast<void*>(thread.run.counterparts.of(thread, word, variant));
  }
  if (signal.si_signo == SIGSYS && signal.si_code == kBySeccomp) {
    const auto site = reinterpret_cast<uint64_t>(signal.si_call_addr);
    signal.si_call_addr = reinterpret_cast<void*>(thread.run.translate(site, variant));
  }
  return signal;
}

void resume_all(Thread& thread, std::optional<uint64_t> waiting_mask) {
  std::deque<siginfo_t>& held = thread.leader().held_signals();
  // The program's own filter raises SIGSYS for this very call, so that one cannot wait.
  while (!held.empty() && (!thread.arrivals[0].is_unmatched || held.front().si_signo == SIGSYS)) {
    const siginfo_t signal = held.front();
    held.pop_front();
    if (!(*thread.process->actions)[signal.si_signo].has_handler()) {
      act_without_handler(thread, signal);
      continue;
    }
    thread.run.observer.signal_delivered(thread, signal);
    if (Nodes* nodes = thread.run.nodes) nodes->resuming(thread, &signal, waiting_mask);
    note_handler_start(thread, signal.si_signo,
                       waiting_mask.value_or(thread.leader().signal_mask()));
    name_running_thread(thread);
    const bool restarts = ((*thread.process->actions)[signal.si_signo].flags & SA_RESTART) != 0;
    for (unsigned variant = thread.size(); variant-- > 0;) {
      thread.task(variant).registers.settle_restart(restarts);
      thread.task(variant).deliver(translate_signal(thread, signal, variant), waiting_mask);
    }
    return;
  }
  if (Nodes* nodes = thread.run.nodes) nodes->resuming(thread, nullptr, std::nullopt);
  name_running_thread(thread);
  for (unsigned variant = thread.size(); variant-- > 0;) {
    Registers& registers = thread.task(variant).registers;
    if (registers.in_call() && replication::is_restart(registers.result())) registers.rewind_call();
    thread.task(variant).resume();
  }
}

bool catches_fault(const Thread& thread) {
  const int signal = thread.arrivals[0].signal.si_signo;
  return (*thread.process->actions)[signal].has_handler() &&
         (thread.blocked_signals & signal_bit(signal)) == 0;
}

void deliver_fault(Thread& thread) {
  const siginfo_t& signal = thread.arrivals[0].signal;
  thread.run.observer.signal_delivered(thread, signal);
  if (!catches_fault(thread)) {
    // Only the leader may leave a core file.
    thread.process->state = Process::State::Ending;
    thread.leader().proceed(signal.si_signo);
    for (;;) thread.leader().wait();
  }
  note_handler_start(thread, signal.si_signo, thread.blocked_signals);
  for (unsigned variant = thread.size(); variant-- > 0;) {
    Task& task = thread.task(variant);
    if (task.held_signals().empty()) {
      task.proceed(signal.si_signo);
    } else {
      task.deliver(signal);  // its frame must get the program's mask instead of ours
    }
  }
}

void repair_forced_signal(Thread& thread, unsigned variant, int signal) {
  SignalAction action = (*thread.process->actions)[signal];
  const bool was_blocked = (thread.blocked_signals & signal_bit(signal)) != 0;
  Task& task = thread.task(variant);
  if (was_blocked) task.set_signal_mask(thread.blocked_signals);
  if (action.handler == SignalAction::kIgnore || (was_blocked && action.has_handler())) {
    action.handler = thread.run.counterparts.of(thread, action.handler, variant);
    action.restorer = thread.run.counterparts.of(thread, action.restorer, variant);
    // This comes before the rendezvous, so a parallel thread may be using the scratch page.
    const uint64_t place =
        thread.space().is_parallel() ? task.below_stack(sizeof action) : task.runtime().scratch();
    task.memory().put(place, action);
    task.call(SYS_rt_sigaction, {static_cast<uint64_t>(signal), place, 0, sizeof action.mask});
  }
}

}  // namespace mvee
