#include "ghumvee/remote/outlet.h"

#include <fmt/core.h>

#include "ghumvee/debug/history.h"
#include "ghumvee/remote/bells.h"
#include "ghumvee/remote/verdicts.h"

namespace mvee::remote {
namespace {

using namespace std::chrono_literals;
using replication::Entry;
using replication::Ring;

constexpr size_t kPace = 1 << 20;
constexpr Clock::duration kLookPeriod = 100ms;

BatchEntry without_registers(const Entry& header, const uint8_t* payload) {
  const bool is_call = header.kind == Entry::Kind::Call;
  std::string_view bytes(reinterpret_cast<const char*>(payload), header.payload_size);
  if (is_call) bytes.remove_prefix(std::min(bytes.size(), sizeof(syscalls::Arguments)));
  const unsigned kept = is_call ? unsigned{Entry::kTolerated} : Entry::kThenTrap | Entry::kNotRun;
  return {header.kind,  static_cast<uint8_t>(header.flags & kept),
          header.seat,  header.extra,
          header.value, bytes};
}

}  // namespace

Outlet::Outlet(Cluster& cluster, uint64_t stream, std::shared_ptr<Group> group)
    : cluster_(cluster),
      stream_(stream),
      group_(std::move(group)),
      block_(*group_->block),
      marked_(block_.head.load()),
      shipped_(marked_),
      acknowledged_(cluster.nodes().size()) {
  move_reader(shipped_);
}

void Outlet::join(Thread& thread) {
  const std::lock_guard lock(mutex_);
  members_[thread.seat] = {&thread};
}

void Outlet::leave(Thread& thread) {
  std::unique_lock lock(mutex_);
  members_.erase(thread.seat);
  if (!members_.empty()) return alert();
  encode(Close{stream_}, frames_);
  is_closed_ = true;
  lock.unlock();
  flush();
  cluster_.forget(stream_);
  ring(block_.needed);
  ring(block_.published);
}

void Outlet::start_pump() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_pump_, true)) return;
  start_thread(cluster_.run.cores.allowed(), [self = shared_from_this()] { self->pump(); });
}

// Being woken for each entry would cost the leader a call each time. So while entries come, the
// pump naps on the bell that is rung only when the leader waits.
void Outlet::pump() {
  constexpr timespec kNap{0, 500'000};
  constexpr timespec kStallLook{0, std::chrono::nanoseconds(kLookPeriod).count()};
  const timespec* idle_timeout = cluster_.run.settings.stall_timeout ? &kStallLook : nullptr;
  const auto has_news = [&] { return block_.head != marked_; };
  const auto is_needed = [&] { return has_news() && block_.awaited > marked_; };
  for (bool is_busy = true; !is_closed_;) {
    if (!is_busy) {
      block_.published.arm();
      if (!has_news() && !is_closed_) sleep_on(block_.published, idle_timeout);
    }
    block_.needed.arm();
    if (!is_needed() && !is_closed_) sleep_on(block_.needed, &kNap);
    std::unique_lock lock(mutex_);
    if (is_closed_) return;
    is_busy = has_news();
    look_for_stall();
    if (is_busy) mark();
    lock.unlock();
    flush();
  }
}

void Outlet::ship() {
  const uint64_t head = block_.head;
  if (head == shipped_) return;
  if (head - shipped_ > Ring::kSize && !is_rewinding_) accept_verdict(0, damaged_log_verdict());
  if (head - shipped_ > Ring::kSize || is_rewinding_) {
    shipped_ = head;
    is_rewinding_ = true;  // no mark may follow what has been left out
    return;
  }
  Batch batch{stream_};
  batch.entries.reserve(head - shipped_);
  while (shipped_ < head) {
    const Entry& shared = block_.ring.at(shipped_);
    Entry header = shared;
    header.payload_size = std::min(header.payload_size, Ring::kMaxPayload);
    shipped_ += header.size();
    if (header.kind > Entry::Kind::Output) continue;
    append_entry(without_registers(header, shared.payload()), batch.entries);
  }
  if (!batch.entries.empty()) encode(std::move(batch), frames_);
}

uint64_t Outlet::mark() {
  ship();
  marked_ = shipped_;
  if (is_rewinding_) return UINT64_MAX;
  if (pending_.empty() && cluster_.run.settings.stall_timeout) last_progress_ = Clock::now();
  pending_.push_back({++last_ticket_, shipped_});
  encode(Mark{stream_, last_ticket_}, frames_);
  return last_ticket_;
}

void Outlet::flush() {
  const std::lock_guard sending(send_mutex_);
  std::unique_lock lock(mutex_);
  std::swap(sending_, frames_);
  lock.unlock();
  if (!sending_.empty()) cluster_.broadcast(sending_);
  sending_.clear();
}

void Outlet::tell(const Thread& thread, Event event) {
  const std::lock_guard lock(mutex_);
  // The token may have been taken from a thread that had not published its call.
  if (block_.token.owner() == thread.seat) block_.head = block_.end;
  ship();
  if (is_rewinding_) return;
  const size_t before = frames_.size();
  encode(Cue{stream_, thread.seat, std::move(event)}, frames_);
  unpaced_ += frames_.size() - before + sizeof(Cue);
}

void Outlet::end_process(uint64_t process) {
  {
    const std::lock_guard lock(mutex_);
    ship();
    encode(End{process, stream_}, frames_);
  }
  flush();
}

template <class Condition>
void Outlet::await(Thread& thread, Condition is_over) {
  flush();
  for (Clock::time_point look = Clock::now() + kLookPeriod;;) {
    if (cluster_.is_lost()) {
      kill(thread.process->pid(), SIGKILL);
      throw TaskGone{};
    }
    std::unique_lock lock(mutex_);
    const bool is_waiting = members_[thread.seat].is_waiting = !is_over();
    if (!is_waiting) return;
    look_for_stall();
    lock.unlock();
    thread.wait(look);
    if (Clock::now() < look) continue;
    look = Clock::now() + kLookPeriod;
    // Ctrl-C must work even if a node never answers. A fault would be lost by that.
    if (thread.arrivals[0].kind != Arrival::Kind::Fault) thread.leader().collect_signals();
  }
}

void Outlet::await_agreement(Thread& thread) {
  std::unique_lock lock(mutex_);
  if (block_.token.owner() == thread.seat) block_.head = block_.end;
  const uint64_t ticket = mark();
  unpaced_ = 0;
  lock.unlock();
  await(thread, [&] { return std::ranges::min(acknowledged_) >= ticket; });
}

void Outlet::keep_pace(Thread& thread) {
  std::unique_lock lock(mutex_);
  if (unpaced_ < kPace) return;
  unpaced_ = 0;
  const uint64_t ticket = std::exchange(paced_ticket_, mark());
  lock.unlock();
  await(thread, [&] { return std::ranges::min(acknowledged_) >= ticket; });
}

int64_t Outlet::run_blocking(Thread& thread, uint64_t number, const syscalls::Arguments& args) {
  const auto set_blocked = [&](bool value) {
    const std::lock_guard lock(mutex_);
    members_[thread.seat].is_blocked = value;
    return verdict_.has_value() && !is_settled_;
  };
  flush();
  try {
    if (set_blocked(true)) thread.leader().recall();
    const int64_t result = thread.leader().run_beside(thread.tasks, number, args);
    set_blocked(false);
    return result;
  } catch (const Recalled&) {
    if (!set_blocked(false)) throw;
  } catch (...) {
    set_blocked(false);
    throw;
  }
  thread.leader().start_over();
  raise_verdict();
  throw Recalled{};  // another thread has begun a rollback meanwhile
}

void Outlet::move_reader(uint64_t position) {
  replication::Reader& reader = block_.readers[cluster_.run.size()];
  agreed_ = position;
  reader.agree(position);
  reader.cursor = position;
}

void Outlet::wake_waiters() {
  for (auto& [seat, member] : members_) {
    if (std::exchange(member.is_waiting, false)) member.thread->wake();
  }
}

void Outlet::acknowledge(size_t node, uint64_t ticket) {
  std::unique_lock lock(mutex_);
  if (ticket > last_ticket_) throw Failure("it has sent a garbled message: an unknown ticket");
  if (is_closed_) return;
  acknowledged_[node] = std::max(acknowledged_[node], ticket);
  const uint64_t by_all = std::ranges::min(acknowledged_);
  if (pending_.empty() || pending_.front().ticket > by_all) return;
  for (; !pending_.empty() && pending_.front().ticket <= by_all; pending_.pop_front()) {
    move_reader(pending_.front().position);
  }
  if (cluster_.run.settings.stall_timeout) last_progress_ = Clock::now();
  wake_waiters();
  const bool is_awaited = agreed_ >= block_.awaited;
  lock.unlock();
  if (is_awaited) ring(block_.consumed);
}

void Outlet::look_for_stall() {
  const auto& timeout = cluster_.run.settings.stall_timeout;
  if (timeout && cluster_.is_sending_file()) last_progress_ = Clock::now();
  if (!timeout || pending_.empty() || Clock::now() - last_progress_ < *timeout) return;
  const size_t node = std::ranges::min_element(acknowledged_) - acknowledged_.begin();
  accept_verdict(node, stall_verdict(cluster_.nodes()[node].variant, block_.token.owner()));
}

void Outlet::condemn(size_t node, Verdict verdict) {
  const std::lock_guard lock(mutex_);
  accept_verdict(node, std::move(verdict));
}

void Outlet::accept_verdict(size_t node, Verdict verdict) {
  if (verdict_ || is_settled_) return;
  verdict_.emplace(node, std::move(verdict));
  alert();
}

// The verdict is raised in the fiber of the thread that it concerns, if that is still there.
void Outlet::alert() {
  if (!verdict_ || is_settled_ || members_.empty()) return;
  const auto found = members_.find(verdict_->second.seat);
  const Member& member = (found != members_.end() ? found : members_.begin())->second;
  member.thread->send_errand([self = shared_from_this()](Thread&) { self->raise_verdict(); });
  if (!member.is_blocked) return;
  member.thread->tracer().post([self = shared_from_this(), seat = member.thread->seat] {
    const std::lock_guard lock(self->mutex_);
    const auto blocked = self->members_.find(seat);
    if (blocked == self->members_.end() || !blocked->second.is_blocked || self->is_settled_) return;
    blocked->second.thread->leader().recall();
    blocked->second.thread->wake();
  });
}

void Outlet::raise_verdict() {
  std::unique_lock lock(mutex_);
  if (!verdict_ || is_closed_ || std::exchange(is_settled_, true)) return;
  auto [node, verdict] = *verdict_;
  verdict.has_later_events |= shipped_ != block_.end;
  const bool ran_ahead = cluster_.run.settings.policy == replication::Policy::Execution &&
                         has_effect_since(*group_, agreed_);
  lock.unlock();
  throw divergence_from(verdict, cluster_, node, ran_ahead);
}

void Outlet::ignore_verdicts() {
  const std::lock_guard lock(mutex_);
  is_settled_ = true;
}

std::optional<std::string> Outlet::rewind(Thread& thread, uint64_t checkpoint) {
  std::unique_lock lock(mutex_);
  is_rewinding_ = is_settled_ = true;
  pending_.clear();
  paced_ticket_ = 0;
  obstacles_.assign(acknowledged_.size(), std::nullopt);
  encode(Rewind{stream_, checkpoint}, frames_);
  lock.unlock();
  const auto& timeout = cluster_.run.settings.stall_timeout;
  const Clock::time_point start = Clock::now();
  await(thread, [&] {
    return std::ranges::all_of(obstacles_, &std::optional<std::string>::has_value) ||
           (timeout && Clock::now() - start > *timeout);
  });
  lock.lock();
  for (size_t node = 0; node < obstacles_.size(); ++node) {
    if (obstacles_[node] == "") continue;
    return fmt::format("on the node {}, {}", cluster_.nodes()[node].address,
                       obstacles_[node].value_or("nothing answers"));
  }
  return std::nullopt;
}

void Outlet::note_rewound(size_t node, const std::string& obstacle) {
  const std::lock_guard lock(mutex_);
  if (node >= obstacles_.size()) throw Failure("it has sent a garbled message: no rewind is due");
  obstacles_[node] = obstacle.substr(0, PATH_MAX);
  wake_waiters();
}

void Outlet::reassign(std::vector<Role> roles) {
  {
    const std::lock_guard lock(mutex_);
    marked_ = shipped_ = block_.head;
    move_reader(shipped_);
    verdict_.reset();
    is_rewinding_ = is_settled_ = false;
    encode(Reassign{stream_, std::move(roles)}, frames_);
  }
  flush();
}

}  // namespace mvee::remote
