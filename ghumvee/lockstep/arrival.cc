// The first half of a rendezvous: waiting for every variant.
#include "ghumvee/arch/trapped.h"
#include "ghumvee/handlers/builds.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/lockstep/rendezvous.h"
#include "ghumvee/process/deferred.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/serving.h"
#include "ghumvee/process/signals.h"
#include "ipmon/image.h"
#include "syscalls/table/lookup.h"

namespace mvee {

using replication::Entry;

void Rendezvous::await_arrivals() {
  for (Arrival& arrival : thread_.arrivals) arrival = {};
  const auto has_arrived = [](const Arrival& arrival) {
    return arrival.kind != Arrival::Kind::None;
  };
  watchdog_.reset();
  std::optional<uint64_t> trap;
  for (;;) {
    while (poll_variants()) {
    }
    const bool is_complete = std::ranges::all_of(thread_.arrivals, has_arrived);
    if (thread_.uses_ipmon()) {
      if (!trap && !is_complete && has_arrived(thread_.arrivals[0])) {
        trap = thread_.group().announce_trap(thread_.seat);
      }
      check_against_log(trap);
    }
    if (is_complete) break;
    if (!watchdog_.look()) thread_.wait(watchdog_.deadline());
  }
  if (!thread_.uses_ipmon()) return;
  thread_.group().mark_read();
  if (nodes_ != nullptr && thread_.group().block->queue_state != replication::QueueState::Empty) {
    nodes_->settle(thread_);
  }
  // Another tracer may be sending them.
  while (!send_deferred_writes(thread_) &&
         thread_.group().block->queue_state == replication::QueueState::InMonitor) {
    thread_.wait(Clock::now() + std::chrono::microseconds(100));
  }
}

bool Rendezvous::poll_variants() {
  bool found = false;
  for (unsigned variant = 0; variant < thread_.size(); ++variant) {
    if (thread_.arrivals[variant].kind != Arrival::Kind::None) continue;
    if (const std::optional<Stop> stop = thread_.task(variant).poll()) {
      receive(variant, *stop);
      found = true;
    }
  }
  return found;
}

void Rendezvous::receive(unsigned variant, const Stop& stop) {
  if (stop.kind == Stop::Kind::Call) return receive_call(variant);
  if (stop.kind == Stop::Kind::Fault) return receive_fault(variant, stop.signal);
  thread_.task(variant).proceed();
}

void Rendezvous::receive_call(unsigned variant) {
  Task& task = thread_.task(variant);
  const uint64_t number = task.registers.call_number();
  const syscalls::Arguments args = task.registers.arguments();
  if (task.runtime().in_ipmon(task.registers.pc())) {
    if (number != ipmon::kDoorbell) throw Divergence{Divergence::Cause::Tampering, variant};
    if (args[0] == ipmon::kBusyServer) note_server(thread_);
    thread_.group().answer_doorbell(thread_);
    return task.resume();
  }
  if (task.registers.pc() == task.runtime().agent_trap_return()) {
    thread_.arrivals[variant] = {Arrival::Kind::Sync};
    return;
  }
  if (is_private(variant)) {
    if (variant == 0) note_private_call();
    return run_private_call(variant);
  }
  Arrival& arrival = thread_.arrivals[variant];
  arrival = {Arrival::Kind::Call, number, syscalls::find_call(number, args)};
  if (arrival.call != nullptr)
    arrival.record = Record::of_task(*arrival.call, args, thread_.memory(variant));
}

void Rendezvous::note_private_call() {
  Task& leader = thread_.leader();
  thread_.group().count(leader.registers.call_number());
  thread_.station().placement.note_stop(thread_);
  const uint64_t site = leader.registers.pc() - kSyscallLength;
  if (thread_.run.settings.ipmon != syscalls::Level::Full || !heat_up(thread_, site) ||
      std::ranges::count(hot_sites_, site) != 0) {
    return;
  }
  hot_sites_.push_back(site);
  // Sites change only while all variants stand between the same two compared calls. Followers that
  // have read the whole log and stop at any private call do so too.
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(3);
  std::vector<unsigned> waiting;
  for (unsigned variant = 1; variant < thread_.size(); ++variant) {
    if (!await_private_call(variant, end)) break;
    waiting.push_back(variant);
  }
  if (waiting.size() + 1 == thread_.size()) {
    speed_up_hot_sites();
  } else {
    leader.set_attention(true);  // then at the next compared call
  }
  for (const unsigned variant : waiting) run_private_call(variant);
}

bool Rendezvous::await_private_call(unsigned variant, Clock::time_point end) {
  Task& task = thread_.task(variant);
  while (thread_.arrivals[variant].kind == Arrival::Kind::None) {
    const std::optional<Stop> stop = task.poll();
    if (!stop) {
      if (Clock::now() >= end) break;
      thread_.wait(end);
    } else if (stop->kind == Stop::Kind::Call && is_private(variant) &&
               !thread_.group().unread_entry(variant)) {
      return true;
    } else {
      receive(variant, *stop);
    }
  }
  return false;
}

bool Rendezvous::is_private(unsigned variant) const {
  const Registers& registers = thread_.task(variant).registers;
  return !thread_.own_group.group &&
         (is_private_call(registers.call_number(), registers.arguments(),
                          thread_.space().block->private_memory[variant]) ||
          protects_own_build(thread_, variant)) &&
         own_filter_allows(thread_, variant);
}

void Rendezvous::run_private_call(unsigned variant) {
  Task& task = thread_.task(variant);
  const int64_t result = mvee::run_private_call(thread_, variant);
  thread_.run.observer.private_call(thread_, variant, result);
  task.registers.set_result(result);
  task.resume();
}

void Rendezvous::receive_fault(unsigned variant, const siginfo_t& signal) {
  Task& task = thread_.task(variant);
  if (signal.si_signo == SIGTRAP && thread_.run.observer.claim_trap(thread_, variant, signal))
    return;
  if (task.runtime().in_ipmon(task.registers.pc())) return recover_ipmon(variant, signal.si_signo);
  thread_.arrivals[variant] = {.kind = Arrival::Kind::Fault, .signal = signal};
  if (signal.si_signo == SIGILL && thread_.space().is_heap_code(variant, task.registers.pc())) {
    throw Divergence{Divergence::Cause::Heap, variant};
  }
  if (signal.si_signo != SIGILL && (signal.si_signo != SIGSEGV || signal.si_code != SI_KERNEL))
    return;
  std::array<uint8_t, 8> code{};
  task.memory().read_some(task.registers.pc(), code.data(), code.size());
  const uint64_t site =
      thread_.run.variants[variant].map.translate(task.registers.pc(), thread_.run.variants[0].map);
  if (const unsigned length = tsc_read_length(code)) {
    thread_.arrivals[variant] = {Arrival::Kind::Tsc, length};
  } else if (RandomRead::decode(code)) {
    thread_.arrivals[variant] = {Arrival::Kind::Random};
  } else if (thread_.space().trapped_pauses.contains(site)) {
    thread_.arrivals[variant] = {Arrival::Kind::Spin, kPause.size()};
  } else {
    return;
  }
  repair_forced_signal(thread_, variant, signal.si_signo);
}

// IP-MON faults on the program's bad pointers, and on a `gs` that the program has set.
void Rendezvous::recover_ipmon(unsigned variant, int signal) {
  Task& task = thread_.task(variant);
  const ipmon::Header& header = ipmon::header();
  uint64_t offset = task.registers.pc() - task.runtime().ipmon();
  if (offset >= header.guarded_begin && offset < header.guarded_end) {
    offset = header.guarded_end;
  } else if (offset == header.syscall_check) {
    offset = header.syscall_forward;
  } else if (offset == header.tsc_check) {
    offset = header.tsc_forward;
  } else {
    throw Divergence{Divergence::Cause::Tampering, variant};
  }
  task.registers.pc() = task.runtime().ipmon() + offset;
  repair_forced_signal(thread_, variant, signal);
  task.resume();
}

// A follower that has stopped before an entry of the leader's disagrees with that entry.
void Rendezvous::check_against_log(std::optional<uint64_t> trap) {
  for (unsigned variant = 1; variant < thread_.size(); ++variant) {
    if (thread_.arrivals[variant].kind == Arrival::Kind::None) continue;
    if (trap && thread_.group().block->readers[variant].cursor == *trap) continue;
    std::optional<LoggedEntry> entry = thread_.group().unread_entry(variant);
    if (!entry) continue;
    if (entry->header.kind == Entry::Kind::Output)
      throw Divergence{Divergence::Cause::Output, variant};
    if (entry->header.kind == Entry::Kind::Sync) {
      thread_.arrivals[0] = {.kind = Arrival::Kind::Sync, .in_process = true};
      throw Divergence{Divergence::Cause::Arrivals, variant};
    }
    if (entry->header.kind != Entry::Kind::Call)
      throw Divergence{Divergence::Cause::Tampering, variant};

    Arrival& logged = thread_.arrivals[0];
    const auto number = static_cast<uint64_t>(entry->header.value);
    logged = {.kind = number == replication::kReadTsc ? Arrival::Kind::Tsc : Arrival::Kind::Call,
              .number = number,
              .record = Record::of_entry(std::move(entry->payload)),
              .in_process = true};
    logged.call = syscalls::find_call(number, logged.record.arguments());
    const Arrival& own = thread_.arrivals[variant];
    Divergence divergence{Divergence::Cause::Arrivals, variant};
    divergence.effect_performed = logged.call != nullptr && logged.call->effect &&
                                  !thread_.own_group.group &&
                                  thread_.run.settings.policy == replication::Policy::Execution;
    if (own.kind == Arrival::Kind::Call && own.number == number) {
      divergence.difference = thread_.difference_from(variant);
      if (divergence.difference) divergence.cause = Divergence::Cause::Arguments;
    }
    throw divergence;
  }
}

}  // namespace mvee
