#include "ghumvee/lockstep/ending.h"

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/held_stores.h"
#include "ghumvee/lockstep/rendezvous.h"
#include "ghumvee/process/peer.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;
using State = Process::State;

void wait_quietly(Thread& thread, Clock::time_point deadline = kNever) {
  for (const auto& task : thread.tasks) task->listen();
  thread.tracer().wait(deadline);
}

// The pid of a process whose main thread has been reaped may be someone else's by now.
void kill_variants(Process& process, unsigned first) {
  for (unsigned variant = first; variant < process.pids.size(); ++variant) {
    const auto is_alive = [&](const Thread* thread) { return !thread->task(variant).death(); };
    if (std::ranges::any_of(process.threads, is_alive)) kill(process.pids[variant], SIGKILL);
  }
}

void wake_process(const Process& process) {
  for (Thread* thread : process.threads) thread->wake();
}

// A follower that dies before the leader was killed from outside, unless all are being killed.
void check_leader_is_dying(Thread& thread) {
  const auto is_explained = [&] {
    return thread.process->state != State::Running || thread.group().is_killed() ||
           thread.leader().death().has_value();
  };
  const Clock::time_point end = Clock::now() + 200ms;
  while (!is_explained() && Clock::now() < end) wait_quietly(thread, end);
  if (is_explained() || thread.leader().is_dying()) return;
  unsigned variant = thread.size() - 1;
  while (variant > 0 && !thread.task(variant).is_dying()) --variant;
  end_group(thread, {Divergence::Cause::Killed, variant});
}

// Followers that lag may still need GHUMVEE for calls of their own.
void serve_followers(Thread& thread) {
  Rendezvous rendezvous(thread);
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    try {
      while (const std::optional<Stop> stop = thread.task(variant).poll()) {
        rendezvous.receive(variant, *stop);
      }
    } catch (const TaskGone&) {  // NOLINT(bugprone-empty-catch): then it lags no more
    } catch (const Divergence&) {
      thread.group().kill();
    }
  }
}

// The leader died at a point of someone else's choosing, and other processes share its memory. Its
// followers must read their part of the log, or the rest of the group could never get past it.
void drain(Thread& thread) {
  Process& process = *thread.process;
  Group& group = thread.group();
  replication::Token& token = group.block->token;
  const auto holds_token = [&] {
    const auto owns = [&](const Thread* member) { return member->seat == token.owner(); };
    return std::ranges::any_of(process.threads, owns);
  };
  group.block->seat(thread.seat).in_monitor = 1;
  if (!holds_token() && !token.request(thread.seat)) group.answer_doorbell(thread);
  std::optional<Clock::time_point> patience;
  while (!group.is_killed() && process.state == State::Draining) {
    serve_followers(thread);
    if (holds_token()) {
      if (group.is_read()) break;
      if (!patience) patience = Clock::now() + 5s;
      if (Clock::now() > *patience) end_group(thread, {Divergence::Cause::Killed, 0});
    }
    wait_quietly(thread, Clock::now() + 1ms);
  }
}

void end_process(Thread& thread) {
  Process& process = *thread.process;
  const bool shares_memory = thread.group().has_other_processes() && !thread.group().is_killed();
  // A group that has been merged into another has nothing left to read.
  if (shares_memory && thread.group().latest().get() == &thread.group() &&
      (process.state == State::Running || process.state == State::Draining)) {
    process.state = State::Draining;
    drain(thread);
  }
  process.state = State::Ending;
  if (shares_memory) {
    for (Thread* member : process.threads) abandon_robust_mutexes(*member, 1);
  }
  if (std::exchange(process.followers_killed, true)) return;
  kill_variants(process, 1);
  if (Nodes* nodes = thread.run.nodes) nodes->process_ending(thread, shares_memory);
}

void await_deaths(Thread& thread) {
  for (const auto& task : thread.tasks) {
    while (!task->death()) {
      try {
        // A task that is on its way out may still stop for a signal.
        while (task->poll()) task->proceed();
      } catch (const TaskGone&) {  // NOLINT(bugprone-empty-catch): that is what we wait for
      }
      if (!task->death()) wait_quietly(thread);
    }
    // A main thread that has exited learns only now that its process has ended.
    if (task == thread.tasks[0] && thread.has_exited && task->tid() == thread.process->pid() &&
        thread.process->state != State::Executing) {
      end_process(thread);
    }
  }
}

}  // namespace

void end_group(Thread& thread, const Divergence& divergence) {
  const auto is_settled = [&] {
    return thread.group().is_killed() || thread.process->group->is_killed();
  };
  if (is_settled()) return;
  for (const auto& task : thread.tasks) {
    try {
      if (!task->is_stopped()) task->halt();
    } catch (const TaskGone&) {  // NOLINT(bugprone-empty-catch): the observer sees that it is dead
    }
  }
  // The death of the leader makes its memory unreadable, which is no difference of the program's.
  const bool was_killed =
      divergence.cause != Divergence::Cause::Killed && thread.leader().is_dying();
  if (is_settled() || was_killed) return;
  thread.run.update_outcome([&](Outcome& outcome) {
    (divergence.cause == Divergence::Cause::Stall ? outcome.stalled : outcome.diverged) = true;
  });
  thread.run.observer.diverged(thread, divergence);
  thread.process->state = State::Ending;
  thread.process->followers_killed = thread.run.observer.keeps_variants();
  const Process* spared = thread.process->followers_killed ? thread.process.get() : nullptr;
  thread.group().kill(spared);
  thread.process->group->kill(spared);
}

void fail_process(Thread& thread, const Failure& failure) {
  if (thread.leader().is_dying()) return;  // then that is why something did not work
  thread.run.observer.complain(failure.what());
  if (failure.exit_status() == kExitFailure ||
      thread.process->pid() == thread.run.first_process()) {
    thread.run.update_outcome([&](Outcome& outcome) { outcome.failure = failure.exit_status(); });
  }
  thread.process->state = State::Ending;
  kill_variants(*thread.process, 0);
}

void bury(Thread& thread) {
  Process& process = *thread.process;
  const bool is_replaced = process.state == State::Executing && process.executing != &thread;
  if (!thread.has_exited && !is_replaced) {
    if (process.state == State::Executing) process.state = State::Running;
    check_leader_is_dying(thread);
    end_process(thread);
  }
  await_deaths(thread);

  const int status = *thread.leader().death();
  if (thread.leader().tid() == process.pid() && status != Mailbox::kReplaced)
    process.status = status;
  thread.run.observer.thread_ended(thread);
  if (Nodes* nodes = thread.run.nodes) nodes->thread_ended(thread);
  thread.group().leave(thread);
  thread.leave();
  process.threads.erase(&thread);
  if (thread.has_exited) {
    thread.run.free_seat(thread.seat);
  } else {
    process.vacated_seats.push_back(thread.seat);
  }
  if (process.state == State::Executing && process.threads.size() == 1) wake_process(process);
  if (!process.threads.empty()) return;

  deliver_last_stores(process);
  thread.group().vacate(process.vacated_seats);
  for (const replication::Seat seat : process.vacated_seats) thread.run.free_seat(seat);
  release_vfork_parent(process);
  thread.run.process_ended(process.pid(), process.status.value_or(status));
  process.space.reset();
}

}  // namespace mvee
