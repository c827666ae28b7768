// A wild store into a group's block mostly makes the variants disagree. But it can also leave them
// waiting for each other, without a trap. Waiting alone proves nothing, so this looks for values
// that no correct run has.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "ghumvee/process/thread.h"

namespace mvee {
namespace {

using replication::kNobody;
using replication::QueueState;
using replication::Ring;
using replication::Seat;

// Looks in a row. The values are not read at one instant, so one look can mislead.
constexpr unsigned kLooksToStop = 2;
constexpr unsigned kLooksToKill = 6;

void wake_sleepers(replication::Bell& bell) { syscall(SYS_futex, &bell, FUTEX_WAKE, INT_MAX); }

}  // namespace

bool Group::is_damaged() const {
  const auto is_stranger = [&](Seat seat) {
    return seat != kNobody && (seat >= replication::kMaxSeats || !ever_joined_[seat]);
  };
  const uint64_t head = block->head;
  const QueueState queue = block->queue_state;
  const Seat owner = block->token.owner();
  const uint32_t flags = block->batons_free | block->has_several_threads | block->watched |
                         block->is_serving | block->defers_writes;
  // A damaged list of waiters passes the token to a thread that never asked, and never lets it go.
  if (block->end - head > Ring::kSize || is_stranger(owner) ||
      block->token.has_waiter(is_stranger) || flags > 1 ||
      (queue != QueueState::Empty && queue != QueueState::Waiting &&
       queue != QueueState::InLeader && queue != QueueState::InMonitor)) {
    return true;
  }
  for (unsigned variant = 1; variant < run_.size(); ++variant) {
    const replication::Reader& reader = block->readers[variant];
    if (head - reader.cursor > Ring::kSize || reader.agreed() > head || is_stranger(reader.baton))
      return true;
  }
  return std::ranges::any_of(members_, [&](const auto& member) {
    const replication::SeatState& seat = block->seat(member.first);
    return seat.in_monitor > 1 || seat.hold > replication::SeatState::kBeingTaken;
  });
}

// A store into a bell, or into what says whether to ring one, would have lost a ring.
void Group::ring_again() {
  const Seat owner = block->token.owner();
  wake_sleepers(block->consumed);
  if (!is_read()) wake_sleepers(block->published);
  for (unsigned variant = 0; members_.size() > 1 && variant < run_.size(); ++variant) {
    const Seat seat = variant == 0 ? owner : block->readers[variant].baton.load();
    if (seat != kNobody) wake_sleepers(block->seat(seat).turn[variant]);
  }
  const auto member = members_.find(owner);
  if (member != members_.end() && block->token.is_wanted() && !watching_) {
    member->second->send_errand([](Thread& thread) { thread.group().answer_doorbell(thread); });
  } else if (member != members_.end()) {
    member->second->wake();
  }
}

void Group::check_block() {
  std::unique_lock lock(mutex_);
  if (members_.empty() || killed_ || successor_) return;
  const uint64_t head = block->head;
  const bool has_moved = std::exchange(checked_head_, head) != head;
  damaged_looks_ = !has_moved && is_damaged() ? damaged_looks_ + 1 : 0;
  if (damaged_looks_ == 0 && !has_moved && head != 0) ring_again();
  if (damaged_looks_ == kLooksToStop) {
    for (const auto& [seat, member] : members_) {
      member->send_errand([](Thread& thread) {
        throw Divergence{Divergence::Cause::Tampering, thread.size() - 1};
      });
    }
  }
  if (damaged_looks_ < kLooksToKill) return;
  // No member is in a state to take the errand.
  lock.unlock();
  run_.update_outcome([](Outcome& outcome) { outcome.diverged = true; });
  run_.observer.complain("a wild store has damaged the replication buffer; its users are killed");
  kill();
}

}  // namespace mvee
