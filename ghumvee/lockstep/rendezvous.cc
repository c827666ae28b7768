// The second half of a rendezvous: comparing and acting.
#include "ghumvee/lockstep/rendezvous.h"

#include <sys/syscall.h>

#include "ghumvee/arch/trapped.h"
#include "ghumvee/base/random.h"
#include "ghumvee/handlers/channels.h"
#include "ghumvee/handlers/environments.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/held_stores.h"
#include "ghumvee/handlers/scrubbing.h"
#include "ghumvee/lockstep/impossible_calls.h"
#include "ghumvee/lockstep/spin.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/signals.h"
#include "ipmon/thread_block.h"
#include "replication/results.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/codec/outputs.h"

namespace mvee {
namespace {

// A tolerated log line may also differ in length. These calls have nothing else but a descriptor.
bool is_tolerated_write(const Thread& thread, unsigned tolerated) {
  const uint64_t number = thread.arrivals[0].number;
  const auto has_same_descriptor = [&](const Arrival& arrival) {
    return static_cast<uint32_t>(arrival.record.arguments()[0] ^ thread.args()[0]) == 0;
  };
  return tolerated != 0 && (number == SYS_write || number == SYS_writev) &&
         std::ranges::all_of(thread.arrivals, has_same_descriptor);
}

int64_t bytes_in(const Record& record) {
  uint64_t total = 0;
  for (const Piece& piece : record.pieces()) {
    if (piece.item.kind == replication::Item::Kind::Bytes) total += piece.item.value;
  }
  return static_cast<int64_t>(total);
}

// Each follower is told that as much of its own data is left as of the leader's.
void adjust_tolerated_results(const Thread& thread) {
  const int64_t written = thread.leader().registers.result();
  const int64_t left = bytes_in(thread.arrivals[0].record) - written;
  for (unsigned variant = 1; written > 0 && variant < thread.size(); ++variant) {
    thread.task(variant).registers.set_result(
        std::max<int64_t>(bytes_in(thread.arrivals[variant].record) - left, 0));
  }
}

bool suits_ipmon(const Thread& thread) {
  const Settings& settings = thread.run.settings;
  const uint64_t number = thread.call().number;
  if (thread.call().relaxed_from.file <= settings.widest_level()) return true;
  return settings.ipmon == syscalls::Level::Full &&
         (replication::is_plain_file_mapping(number, thread.args()) ||
          is_private_call(number, thread.args(), thread.space().block->private_memory[0]));
}

void note_approval(const Thread& thread) {
  uint32_t& recent = thread.group().block->seat(thread.seat).recent_calls;
  recent = replication::Approvals::extend(recent, thread.arrivals[0].number);
  thread.space().block->approvals.approve(
      recent, std::chrono::nanoseconds(Clock::now().time_since_epoch()).count());
}

}  // namespace

bool Rendezvous::meet() {
  waiting_mask_.reset();
  thread_.leave_monitor();
  await_arrivals();
  thread_.enter_monitor();
  if (thread_.arrivals[0].kind == Arrival::Kind::Fault &&
      thread_.run.observer.claim_faults(thread_))
    return false;
  for (unsigned variant = 1; variant < thread_.size(); ++variant) compare_kinds(variant);
  thread_.station().placement.note_stop(thread_);
  const std::optional<int64_t> completed = take_completed();
  check_ipmon_base();
  if (nodes_ != nullptr && !completed && thread_.arrivals[0].kind != Arrival::Kind::Call) {
    nodes_->arrived(thread_);
  }
  if (thread_.seen_pause != 0) trap_seen_pause();

  switch (thread_.arrivals[0].kind) {
    case Arrival::Kind::Fault:
      deliver_fault(thread_);
      return false;
    case Arrival::Kind::Spin:
      do_spin();
      break;
    case Arrival::Kind::Sync:
      thread_.set_result(0);
      break;
    case Arrival::Kind::Random:
      do_random_read();
      break;
    case Arrival::Kind::Tsc:
      do_tsc_read(completed);
      break;
    default:
      if (completed) {
        thread_.set_result(*completed);
        restore_pointers(thread_, *completed);
        take_outside_changes(thread_);
      } else {
        do_call();
      }
  }
  return true;
}

void Rendezvous::check_ipmon_base() {
  if (!thread_.space().owns_gs &&
      thread_.leader().registers.ipmon_base() != monitor_gs(thread_, 0)) {
    surrender_gs(thread_);
  }
}

void Rendezvous::complete(int64_t result) {
  const Arrival& arrival = thread_.arrivals[0];
  for (unsigned variant = 0; variant < thread_.size(); ++variant) {
    Task& task = thread_.task(variant);
    if (arrival.kind == Arrival::Kind::Tsc) {
      complete_tsc_read(task.registers, task.memory(), arrival.number, result);
    } else if (arrival.kind == Arrival::Kind::Spin) {
      task.registers.pc() += arrival.number;
    } else if (arrival.kind == Arrival::Kind::Random) {
      std::array<uint8_t, 8> code{};
      task.memory().read_some(task.registers.pc(), code.data(), code.size());
      const std::optional<RandomRead> read = RandomRead::decode(code);
      if (!read) throw Divergence{Divergence::Cause::Tampering, variant};
      read->complete(task.registers, result);
    } else {
      task.registers.set_result(result);
    }
  }
}

void Rendezvous::compare_kinds(unsigned variant) const {
  const Arrival& leader = thread_.arrivals[0];
  const Arrival& own = thread_.arrivals[variant];
  bool same = leader.kind == own.kind && leader.number == own.number;
  if (same && leader.kind == Arrival::Kind::Fault) {
    const auto same_place = [&](uint64_t ours, uint64_t theirs) {
      return thread_.space().is_same_place(variant, ours, theirs);
    };
    same = leader.signal.si_signo == own.signal.si_signo &&
           same_place(thread_.leader().registers.pc(), thread_.task(variant).registers.pc()) &&
           same_place(reinterpret_cast<uint64_t>(leader.signal.si_addr),
                      reinterpret_cast<uint64_t>(own.signal.si_addr));
  }
  if (!same) throw Divergence{Divergence::Cause::Arrivals, variant};
}

// The result of a call that IP-MON has finished, and after which it has trapped for a signal.
std::optional<int64_t> Rendezvous::take_completed() {
  Task& leader = thread_.leader();
  if (!leader.has_attention() && !thread_.process->has_pointer_channels) return std::nullopt;
  leader.set_attention(!leader.held_signals().empty());
  if (!thread_.uses_ipmon()) return std::nullopt;
  const auto block = leader.memory().get<ipmon::ThreadBlock>(leader.ipmon_block);
  if (!block || block->completed == 0) return std::nullopt;
  leader.memory().put<uint32_t>(leader.ipmon_block + offsetof(ipmon::ThreadBlock, completed), 0);
  return block->result;
}

// Returns 0, or the error with which the call fails without being run.
int Rendezvous::compare_arguments(unsigned tolerated) {
  for (unsigned variant = 1; variant < thread_.size(); ++variant) {
    const std::optional<Difference> difference = thread_.difference_from(variant, tolerated);
    if (!difference) {
      if (thread_.arrivals[variant].call == thread_.arrivals[0].call) continue;
      throw Divergence{Divergence::Cause::Arrivals, variant};
    }
    if (const int error = error_in_every_variant(thread_, *difference)) return error;
    // Each of these looks at all variants.
    if (sends_pointers_to_itself(thread_) || passes_own_variables(thread_) ||
        scrub_message(thread_)) {
      break;
    }
    throw Divergence{Divergence::Cause::Arguments, variant, difference};
  }
  return 0;
}

void Rendezvous::do_call() {
  const syscalls::Call* call = thread_.arrivals[0].call;
  const unsigned tolerated = thread_.run.observer.tolerated_arguments(thread_);
  const bool is_log_line = is_tolerated_write(thread_, tolerated);
  const int error = is_log_line ? 0 : compare_arguments(tolerated);
  if (nodes_ != nullptr) nodes_->arrived(thread_, tolerated);
  const uint64_t site = thread_.leader().registers.pc() - kSyscallLength;
  if (call != nullptr && suits_ipmon(thread_) && heat_up(thread_, site)) hot_sites_.push_back(site);
  speed_up_hot_sites();

  // A held signal interrupts a call that would block, so that a program which has just checked a
  // flag does not sleep through it. Any other call waits until after the handler.
  const Memory memory = thread_.leader().memory();
  const uint64_t mask = call == nullptr ? 0 : temporary_mask(*call, thread_.args(), memory);
  const bool is_interruptible =
      call != nullptr && call->may_block && mask == 0 && call->number != syscalls::nr::vfork;
  if (!thread_.leader().held_signals().empty() && !is_interruptible &&
      !thread_.arrivals[0].is_unmatched) {
    for (const auto& task : thread_.tasks) task->registers.rewind_call();
    return;
  }

  thread_.group().count(thread_.arrivals[0].number);
  if (thread_.run.settings.relax_temporal > 0) note_approval(thread_);
  thread_.run.observer.call_agreed(thread_);
  const std::optional<uint64_t> waiting_mask =
      mask == 0 ? std::nullopt : memory.get<uint64_t>(mask);
  const bool runs = error == 0 && !apply_own_filter(thread_);
  if (error != 0) {
    thread_.set_result(-error);
  } else if (runs) {
    thread_.run.counterparts.remember(thread_);
    execute(thread_);
    if (is_log_line) adjust_tolerated_results(thread_);
  }
  thread_.run.observer.call_finished(thread_);
  const int64_t result = thread_.leader().registers.result();
  if (result == -EINTR || replication::is_restart(result)) waiting_mask_ = waiting_mask;
  if (nodes_ != nullptr) nodes_->finished(thread_, result, runs);
  take_turns();
}

void Rendezvous::do_tsc_read(std::optional<int64_t> ticks) {
  const uint64_t site = thread_.leader().registers.pc();
  if (thread_.run.settings.ipmon != syscalls::Level::Off && heat_up(thread_, site))
    hot_sites_.push_back(site);
  speed_up_hot_sites();
  if (!ticks) {
    thread_.group().count(replication::kReadTsc);
    ticks = replication::time_stamp(raw_time(), thread_.run.tsc_scale());
    if (nodes_ != nullptr) nodes_->finished(thread_, *ticks, true);
  }
  complete(*ticks);
  take_turns();
}

void Rendezvous::do_random_read() {
  const auto random = static_cast<int64_t>(secret_random());
  complete(random);
  if (nodes_ != nullptr) nodes_->finished(thread_, random, true);
  take_turns();
}

// A loop that counts its `pause`s, as OpenMP's barriers do, changes its state and so cannot be
// proved to spin. Once it has kept others waiting, its `pause` hands the token on.
void Rendezvous::trap_seen_pause() {
  const uint64_t site = std::exchange(thread_.seen_pause, 0);
  if (nodes_ != nullptr && nodes_->has_other_builds()) return;  // their `pause` lies elsewhere
  const auto is_pause = [&](unsigned variant) {
    const uint64_t address = thread_.run.translate(site, variant);
    return thread_.task(variant).memory().get<std::array<uint8_t, kPause.size()>>(address) ==
           kPause;
  };
  for (unsigned variant = 0; variant < thread_.size(); ++variant) {
    if (!is_pause(variant)) return;
  }
  set_pause_trap(thread_, site, true);
}

void Rendezvous::do_spin() {
  constexpr unsigned kCostOfVainTrap = 200;
  const bool is_wanted = thread_.group().block->token.is_wanted();
  if (thread_.arrivals[0].number != 0) {
    // Trapping ends after a while, so that a bounded spin gets to its sleep.
    const uint64_t site = thread_.leader().registers.pc();
    unsigned& left = thread_.space().trapped_pauses[site];
    left -= std::min(left, is_wanted ? 1 : kCostOfVainTrap);
    if (left == 0) set_pause_trap(thread_, site, false);
    complete(0);
  }
  if (!is_wanted || !thread_.leader().held_signals().empty()) return;
  thread_.release_token();
  thread_.acquire_token();
}

void Rendezvous::speed_up_hot_sites() {
  for (const uint64_t site : hot_sites_) speed_up(thread_, site);
  hot_sites_.clear();
}

// A thread that polls a clock or a file must not keep the others from running.
void Rendezvous::take_turns() {
  constexpr uint32_t kTrapsInTurn = 16;
  if (thread_.arrivals[0].is_unmatched) return;
  Group& group = thread_.group();
  if (++group.block->calls_in_turn < kTrapsInTurn || !group.block->token.is_wanted()) return;
  thread_.release_token();
  thread_.acquire_token();
}

}  // namespace mvee
