// The second half of a rendezvous: comparing and acting.
#include "ghumvee/lockstep/rendezvous.h"

#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/signals.h"
#include "ipmon/thread_block.h"
#include "replication/results.h"
#include "syscalls/codec/outputs.h"

namespace mvee {

bool Rendezvous::meet() {
  waiting_mask_.reset();
  await_arrivals();
  for (unsigned variant = 1; variant < thread_.size(); ++variant) compare_kinds(variant);
  thread_.station().placement.note_stop(thread_);
  const std::optional<int64_t> completed = take_completed();
  if (!thread_.space().owns_gs && thread_.leader().registers.gs_base != monitor_gs(thread_, 0)) {
    surrender_gs(thread_);
  }

  switch (thread_.arrivals[0].kind) {
    case Arrival::Kind::Fault:
      deliver_fault(thread_);
      return false;
    case Arrival::Kind::Spin:
      if (thread_.leader().held_signals().empty()) {
        thread_.group().release(thread_.seat);
        Group::acquire(thread_);
      }
      break;
    case Arrival::Kind::Tsc:
      do_tsc_read(completed);
      break;
    default:
      if (completed) {
        thread_.set_result(*completed);
      } else {
        do_call();
      }
  }
  return true;
}

void Rendezvous::compare_kinds(unsigned variant) const {
  const Arrival& leader = thread_.arrivals[0];
  const Arrival& own = thread_.arrivals[variant];
  bool same = leader.kind == own.kind && leader.number == own.number;
  if (same && leader.kind == Arrival::Kind::Fault) {
    const auto same_place = [&](uint64_t ours, uint64_t theirs) {
      using replication::Item;
      return thread_.space().agree(variant, {Item::Kind::Address, 0, ours},
                                   {Item::Kind::Address, 0, theirs});
    };
    same = leader.signal.si_signo == own.signal.si_signo &&
           same_place(thread_.leader().registers.rip, thread_.task(variant).registers.rip) &&
           same_place(reinterpret_cast<uint64_t>(leader.signal.si_addr),
                      reinterpret_cast<uint64_t>(own.signal.si_addr));
  }
  if (!same) throw Divergence{Divergence::Cause::Arrivals, variant};
}

// The result of a call that IP-MON has finished, and after which it has trapped for a signal.
std::optional<int64_t> Rendezvous::take_completed() {
  Task& leader = thread_.leader();
  if (!leader.has_attention()) return std::nullopt;
  leader.set_attention(!leader.held_signals().empty());
  if (!thread_.uses_ipmon()) return std::nullopt;
  const auto block = leader.memory().get<ipmon::ThreadBlock>(leader.ipmon_block);
  if (!block || block->completed == 0) return std::nullopt;
  leader.memory().put<uint32_t>(leader.ipmon_block + offsetof(ipmon::ThreadBlock, completed), 0);
  return block->result;
}

// False if the call names a buffer that cannot exist. The kernel would answer EFAULT, unless the
// buffer began low enough in the address space, which is not for the layout to decide.
bool Rendezvous::compare_arguments() {
  const unsigned tolerated = thread_.run.observer.tolerated_arguments(thread_);
  for (unsigned variant = 1; variant < thread_.size(); ++variant) {
    const std::optional<Difference> difference = thread_.difference_from(variant, tolerated);
    if (!difference) {
      if (thread_.arrivals[variant].call == thread_.arrivals[0].call) continue;
      throw Divergence{Divergence::Cause::Arrivals, variant};
    }
    const std::vector<Piece>& pieces = thread_.arrivals[0].record.pieces();
    if (difference->offset && pieces[difference->piece].item.value >= replication::kTiB)
      return false;
    throw Divergence{Divergence::Cause::Arguments, variant, difference};
  }
  return true;
}

void Rendezvous::do_call() {
  const syscalls::Call* call = thread_.arrivals[0].call;
  const bool is_possible = compare_arguments();
  const uint64_t site = thread_.leader().registers.rip - kSyscallLength;
  if (call != nullptr && call->relaxed_from.file <= thread_.run.settings.ipmon &&
      heat_up(thread_, site)) {
    hot_sites_.push_back(site);
  }
  speed_up_hot_sites();

  // A held signal interrupts a call that would block, so that a program which has just checked a
  // flag does not sleep through it. Any other call waits until after the handler.
  const Memory memory = thread_.leader().memory();
  const uint64_t mask = call == nullptr ? 0 : temporary_mask(*call, thread_.args(), memory);
  const bool is_interruptible =
      call != nullptr && call->may_block && mask == 0 && call->number != SYS_vfork;
  if (!thread_.leader().held_signals().empty() && !is_interruptible) {
    for (const auto& task : thread_.tasks) task->registers.rewind_call();
    return;
  }

  thread_.group().count(thread_.arrivals[0].number);
  thread_.run.observer.call_agreed(thread_);
  const std::optional<uint64_t> waiting_mask =
      mask == 0 ? std::nullopt : memory.get<uint64_t>(mask);
  if (is_possible) {
    execute(thread_);
  } else {
    thread_.set_result(-EFAULT);
  }
  thread_.run.observer.call_finished(thread_);
  const int64_t result = thread_.leader().registers.result();
  if (result == -EINTR || replication::is_restart(result)) waiting_mask_ = waiting_mask;
  take_turns();
}

void Rendezvous::do_tsc_read(std::optional<int64_t> ticks) {
  const uint64_t site = thread_.leader().registers.rip;
  if (thread_.run.uses_ipmon() && heat_up(thread_, site)) hot_sites_.push_back(site);
  speed_up_hot_sites();
  if (!ticks) {
    thread_.group().count(replication::kReadTsc);
    ticks = replication::time_stamp(raw_time(), thread_.run.tsc_scale());
  }
  for (const auto& task : thread_.tasks) {
    task->registers.complete_tsc_read(thread_.arrivals[0].number, *ticks);
  }
  take_turns();
}

void Rendezvous::speed_up_hot_sites() {
  for (const uint64_t site : hot_sites_) speed_up(thread_, site);
  hot_sites_.clear();
}

// A thread that polls a clock or a file must not keep the others from running.
void Rendezvous::take_turns() {
  constexpr uint32_t kTrapsInTurn = 16;
  Group& group = thread_.group();
  if (++group.block->calls_in_turn < kTrapsInTurn || !group.block->token.is_wanted()) return;
  group.release(thread_.seat);
  Group::acquire(thread_);
}

}  // namespace mvee
