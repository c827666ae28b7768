#include "ghumvee/process/group.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "ghumvee/process/deferred.h"
#include "ghumvee/tracee/run_state.h"

namespace mvee {
namespace {

using replication::Entry;
using replication::kNobody;
using replication::Seat;

void ring(replication::Bell& bell) {
  if (bell.disarm()) syscall(SYS_futex, &bell, FUTEX_WAKE, INT_MAX);
}

}  // namespace

Group::Group(Run& run) : block(run.uses_ipmon()), run_(run) {}

void Group::join(Thread& thread) {
  const std::lock_guard lock(mutex_);
  if (block.file() && ever_joined_.none()) run_.patrol.add(weak_from_this());
  ever_joined_.set(thread.seat);
  block->token.announce(thread.seat);
  if (members_.empty()) {
    block->token.request(thread.seat);
    for (replication::Reader& reader : block->readers) reader.baton = thread.seat;
  }
  members_[thread.seat] = &thread;
  Membership& membership = processes_[thread.process.get()];
  if (membership.threads++ == 0) membership.pids = thread.process->pids;
  size_ = members_.size();
  block->has_several_threads = size_ > 1 ? 1 : 0;
  process_count_ = processes_.size();
  if (killed_) {
    for (const pid_t pid : membership.pids) ::kill(pid, SIGKILL);
  }
}

void Group::leave(Thread& thread) {
  show_log();
  std::unique_lock lock(mutex_);
  if (members_.erase(thread.seat) == 0) return;
  if (--processes_[thread.process.get()].threads == 0) processes_.erase(thread.process.get());
  size_ = members_.size();
  block->has_several_threads = size_ > 1 ? 1 : 0;
  process_count_ = processes_.size();
  lock.unlock();
  if (size_ == 0) collect_counts();
}

void Group::kill(const Process* spared) {
  std::unique_lock lock(mutex_);
  if (killed_.exchange(true)) return;
  for (const auto& [process, membership] : processes_) {
    if (process == spared) continue;
    for (const pid_t pid : membership.pids) ::kill(pid, SIGKILL);
  }
  std::vector<std::weak_ptr<Group>> merged = predecessors_;
  merged.push_back(successor_);
  lock.unlock();
  for (const std::weak_ptr<Group>& other : merged) {
    if (const std::shared_ptr<Group> group = other.lock()) group->kill(spared);
  }
}

void Group::acquire(Thread& thread) {
  // The group changes if the process is absorbed meanwhile; the request goes with it.
  thread.group().block->seat(thread.seat).in_monitor = 1;
  if (!thread.group().block->token.request(thread.seat)) {
    thread.group().answer_doorbell(thread);
    while (thread.group().block->token.owner() != thread.seat) thread.wait();
  }
  thread.group().catch_up(thread);
}

void Group::catch_up(Thread& thread) {
  block->seat(thread.seat).in_monitor = 0;
  block->calls_in_turn = 0;
  if (block->batons_free != 1 && run_.size() > 1) {
    block->begin_entry(Entry::Kind::Resume, thread.seat, 0);
    block->end_entry(0);
    block->head = block->end;
    ring(block->published);
    ring(block->needed);
    for (unsigned variant = 1; variant < run_.size(); ++variant) {
      while (block->readers[variant].baton != thread.seat) thread.wait();
    }
  }
  block->batons_free = 0;
  for (unsigned variant = 1; variant < run_.size(); ++variant) {
    block->readers[variant].baton = thread.seat;
  }
  mark_read();
}

void Group::release(Seat seat) {
  block->batons_free = 1;
  for (unsigned variant = 1; variant < run_.size(); ++variant) {
    block->readers[variant].baton = kNobody;
  }
  pass_token_to(block->token.release(seat));
}

void Group::pass_token_to(Seat seat) {
  if (seat == kNobody) return;
  if (block->seat(seat).in_monitor != 0) return wake(seat);
  ring(block->seat(seat).turn[0]);
}

void Group::vacate(const std::vector<Seat>& seats) {
  const auto is_vacated = [&](Seat seat) { return std::ranges::count(seats, seat) != 0; };
  for (const Seat seat : seats) {
    block->token.withdraw(seat);
    block->seat(seat).in_monitor = 0;
    block->seat(seat).hold = replication::SeatState::kNone;
  }
  const Seat owner = block->token.owner();
  if (!is_vacated(owner)) return;
  block->end = block->head;
  block->queue_state = replication::QueueState::Empty;
  // A live follower thread that has the baton is still watching the log, and must keep it.
  const Seat baton = block->readers[1].baton;
  if (run_.size() > 1 && baton != kNobody && !is_vacated(baton)) {
    return pass_token_to(block->token.release(owner));
  }
  mark_read();
  release(owner);
}

bool Group::absorb(Thread& thread, const std::function<void()>& remap) {
  const std::shared_ptr<Group> old = thread.process->group;
  // Both tokens are held while the block changes, so no request can succeed unseen.
  join(thread);
  try {
    block->seat(thread.seat).in_monitor = 1;
    if (!block->token.request(thread.seat)) answer_doorbell(thread);
    while (block->token.owner() != thread.seat) {
      if (latest().get() != this) {
        leave(thread);
        return false;
      }
      thread.wait();
    }
    catch_up(thread);
    for (Thread* member : thread.process->threads) {
      if (member != &thread && !member->has_exited) join(*member);
    }
    remap();
  } catch (...) {
    for (Thread* member : thread.process->threads) leave(*member);
    vacate({thread.seat});
    throw;
  }
  thread.process->group = shared_from_this();
  block->sharing |= old->block->sharing;
  for (size_t index = 0; index < block->shadowed.size(); ++index) {
    block->shadowed[index] |= old->block->shadowed[index];
  }
  for (Thread* member : thread.process->threads) {
    old->leave(*member);
    if (member == &thread) continue;
    replication::SeatState& before = old->block->seat(member->seat);
    block->seat(member->seat).in_monitor = before.in_monitor.load();
    if (old->block->token.is_waiting(member->seat)) block->token.request(member->seat);
    for (replication::Bell& bell : before.turn) ring(bell);
  }
  answer_doorbell(thread);
  return true;
}

void Group::forward_to(const std::shared_ptr<Group>& successor, void (*errand)(Thread&)) {
  const std::scoped_lock lock(mutex_, successor->mutex_);
  successor_ = successor;
  std::erase_if(successor->predecessors_, [](const auto& group) { return group.expired(); });
  successor->predecessors_.push_back(weak_from_this());
  for (const auto& [seat, member] : members_) member->send_errand(errand);
}

std::shared_ptr<Group> Group::latest() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Group> next = successor_;
  lock.unlock();
  return next ? next->latest() : shared_from_this();
}

uint64_t Group::announce_trap(Seat seat) {
  const uint64_t position = block->end;
  block->begin_entry(Entry::Kind::Trap, seat, 0);
  block->end_entry(0);
  block->head = block->end;
  ring(block->published);
  ring(block->needed);
  return position;
}

void Group::mark_read() {
  show_log();
  for (unsigned variant = 1; variant < run_.size(); ++variant) {
    block->readers[variant].agree(block->end);
    block->readers[variant].cursor.store(block->end, std::memory_order_relaxed);
  }
  if (run_.nodes == nullptr) block->slowest = block->end;
}

bool Group::is_read() const {
  for (unsigned variant = 1; variant < run_.size(); ++variant) {
    if (block->readers[variant].cursor != block->head) return false;
  }
  return true;
}

std::optional<LoggedEntry> Group::unread_entry(unsigned variant) const {
  const uint64_t cursor = block->readers[variant].cursor;
  if (cursor == block->head) return std::nullopt;
  return entry_at(cursor);
}

LoggedEntry Group::entry_at(uint64_t position) const {
  const Entry& shared = block->ring.at(position);
  LoggedEntry entry{position, shared};
  entry.header.payload_size = std::min(entry.header.payload_size, replication::Ring::kMaxPayload);
  entry.payload.assign(shared.payload(), shared.payload() + entry.header.payload_size);
  return entry;
}

void Group::show_log() {
  if (!run_.observer.reads_log()) return;
  const std::lock_guard lock(log_mutex_);
  const uint64_t head = block->head;
  if (head - shown_ > replication::Ring::kSize) shown_ = head;
  while (shown_ < head) {
    const LoggedEntry entry = entry_at(shown_);
    std::unique_lock members_lock(mutex_);
    const auto member = members_.find(entry.header.seat);
    const pid_t tid = member == members_.end() ? 0 : member->second->visible_tid;
    members_lock.unlock();
    run_.observer.log_entry(*this, tid, entry.header, entry.payload);
    shown_ += entry.header.size();
  }
  block->readers[0].cursor = shown_;
}

void Group::answer_doorbell(Thread& caller) {
  show_log();
  wake(block->token.owner());
  if (block->token.is_wanted() && !watching_.exchange(true)) {
    block->watched = 1;
    Tracer& tracer = caller.tracer();
    tracer.start([self = shared_from_this(), &tracer] { self->watch(tracer); });
  }
}

// While threads wait for the token, its owner's fiber is woken now and then to look for a spin. The
// watch goes on for a while after that, since each new one costs a trap.
void Group::watch(Tracer& tracer) {
  constexpr auto kPeriod = std::chrono::milliseconds(2);
  constexpr unsigned kCalmPeriods = 16;
  uint64_t head = 0;
  for (unsigned calm = 0; !killed_ && size_ != 0 && latest().get() == this;) {
    const Clock::time_point end = Clock::now() + kPeriod;
    while (Clock::now() < end) tracer.wait(end);
    const bool has_moved = std::exchange(head, block->head) != head;
    if (block->token.is_wanted()) {
      calm = 0;
      take_kept_token();
      if (!has_moved) wake(block->token.owner());
    }
    if (++calm < kCalmPeriods) continue;
    block->watched = 0;
    watching_ = false;
    if (!block->token.is_wanted() || watching_.exchange(true)) return;
    block->watched = 1;
  }
}

void Group::send_left_writes() {
  if (block->queue_state != replication::QueueState::Waiting) return;
  const std::lock_guard lock(mutex_);
  if (const auto owner = members_.find(block->token.owner()); owner != members_.end()) {
    owner->second->send_errand(send_deferred_writes);
  }
}

// An owner that is found asleep in the same call twice is waiting after all. One that is merely
// slow keeps the token, since its buffers are not staged.
void Group::take_kept_token() {
  using replication::SeatState;
  const Seat owner = block->token.owner();
  if (owner == kNobody) return;
  std::atomic<uint32_t>& hold = block->seat(owner).hold;
  uint32_t state = SeatState::kKept;
  if (hold.compare_exchange_strong(state, SeatState::kLong) || state != SeatState::kLong) return;
  {
    const std::lock_guard lock(mutex_);
    const auto member = members_.find(owner);
    if (member == members_.end() || !is_asleep(member->second->leader().tid())) return;
  }
  if (block->queue_state != replication::QueueState::Empty) return send_left_writes();
  if (!hold.compare_exchange_strong(state, SeatState::kBeingTaken)) return;
  pass_token_to(block->token.release(owner));
  hold = SeatState::kNone;
}

void Group::wake(Seat seat) {
  const std::lock_guard lock(mutex_);
  if (const auto member = members_.find(seat); member != members_.end()) member->second->wake();
}

void Group::collect_counts() {
  run_.update_outcome([this](Outcome& outcome) {
    outcome.calls.deferred += std::exchange(block->deferred_calls, 0);
    for (size_t number = 0; number < monitored_.size(); ++number) {
      outcome.calls.monitored[number] += monitored_[number].exchange(0);
      outcome.calls.in_process[number] += std::exchange(block->in_process_calls[number], 0);
    }
  });
}

}  // namespace mvee
