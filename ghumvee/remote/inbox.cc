#include "ghumvee/remote/inbox.h"

#include <cstring>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/remote/bells.h"

namespace mvee::remote {
namespace {

using replication::Entry;
using replication::kNobody;
using replication::Ring;

// Several times what a leader sends before it waits.
constexpr size_t kHeaviestBacklog = 64 << 20;

size_t weight_of(const Message& message) {
  size_t weight = sizeof message;
  if (const auto* batch = std::get_if<Batch>(&message)) return weight + batch->entries.size();
  const auto* cue = std::get_if<Cue>(&message);
  if (cue == nullptr) return weight;
  if (const auto* request = std::get_if<Request>(&cue->event)) weight += request->record.size();
  if (const auto* output = std::get_if<Output>(&cue->event)) weight += output->data.size();
  return weight;
}

bool is_halt(const Event& event) {
  const auto* request = std::get_if<Request>(&event);
  return request != nullptr && request->kind == Request::Kind::Halt;
}

}  // namespace

void Inbox::add(Message message) {
  const std::lock_guard lock(mutex_);
  const size_t weight = weight_of(message);
  backlog_weight_ += weight;
  if (backlog_weight_ > kHeaviestBacklog) {
    throw Failure("the leader has sent far more than the follower has read");
  }
  backlog_.emplace_back(std::move(message), weight);
  advance();
}

void Inbox::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

bool Inbox::is_over() {
  const std::lock_guard lock(mutex_);
  return is_closed_ && has_had_members_ && members_.empty();
}

void Inbox::freeze() {
  const std::lock_guard lock(mutex_);
  is_frozen_ = true;
  ++freezes_;
  backlog_.clear();
  cues_.clear();
  marks_.clear();
  backlog_weight_ = batch_offset_ = 0;
}

bool Inbox::send_errand(void (*errand)(Thread&)) {
  const std::lock_guard lock(mutex_);
  for (const auto& [seat, member] : members_) member.thread->send_errand(errand);
  return !members_.empty();
}

bool Inbox::is_frozen() {
  const std::lock_guard lock(mutex_);
  return is_frozen_;
}

uint64_t Inbox::freezes() {
  const std::lock_guard lock(mutex_);
  return freezes_;
}

void Inbox::thaw(uint64_t freezes) {
  const std::lock_guard lock(mutex_);
  if (freezes != freezes_) return;
  is_frozen_ = false;
  reader().agree(last_call_ = head_);
  reader().cursor = head_;
  reader().baton = kNobody;
  for (auto& [seat, member] : members_) member.is_idle = member.is_passed_over = false;
  advance();
}

void Inbox::join(Thread& thread, uint64_t process) {
  const std::lock_guard lock(mutex_);
  if (members_.empty()) {
    group_ = thread.process->group;
    reader().agree(last_call_ = head_ = block().head);
    reader().cursor = head_;
    reader().baton = kNobody;
  }
  if (group_ != thread.process->group) {
    throw Failure("the follower does not share its memory as the leader does");
  }
  block().seat(thread.seat).in_monitor = 1;
  members_[thread.seat] = {&thread, process};
  has_had_members_ = true;
  advance();
}

void Inbox::leave(Thread& thread) {
  const std::lock_guard lock(mutex_);
  members_.erase(thread.seat);
  if (reader().baton == thread.seat) reader().baton = kNobody;
  for (const auto& [seat, member] : members_) {
    if (reader().baton == seat) member.thread->wake();  // it may be waiting for this seat
  }
  advance();
  if (!members_.empty()) return;
  ring(std::exchange(group_, nullptr)->block->consumed);
}

bool Inbox::has_seat(replication::Seat seat) {
  const std::lock_guard lock(mutex_);
  return members_.contains(seat);
}

void Inbox::start_watcher(const cpu_set_t& cores) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_watcher_, true)) return;
  start_thread(cores, [self = shared_from_this(), group = group_] { self->watch(group); });
}

// IP-MON rings that bell when it has come as far as somebody waits for.
void Inbox::watch(const std::shared_ptr<Group>& group) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (group_ != group) return;
    group->block->consumed.arm();
    advance();
    lock.unlock();
    sleep_on(group->block->consumed);
  }
}

void Inbox::pump() {
  const std::lock_guard lock(mutex_);
  advance();
}

void Inbox::advance() {
  if (is_frozen_) return;
  if (!group_) {
    // An End may find its process gone already.
    for (const auto& [message, weight] : backlog_) {
      const auto* end = std::get_if<End>(&message);
      if (end != nullptr && has_had_members_) end_process_(end->process);
    }
    if (has_had_members_) backlog_.clear();
    return;
  }
  const auto place_message = [this](auto& message) {
    if constexpr (requires { this->place(message); }) return place(message);
    return true;
  };
  for (bool has_moved = true; has_moved;) {
    const uint64_t before = head_;
    obstacle_ = UINT64_MAX;
    while (!backlog_.empty() && std::visit(place_message, backlog_.front().first)) {
      backlog_weight_ -= backlog_.front().second;
      backlog_.pop_front();
    }
    const uint64_t cursor = reader().cursor;
    acknowledge();
    const uint64_t awaited = std::min(obstacle_, marks_.empty() ? UINT64_MAX : marks_[0].position);
    block().awaited = awaited;
    if (head_ != before) {
      block().head = block().end = head_;
      ring(block().published);
      ring(block().needed);
    }
    // The follower may have passed that place before it could know to ring.
    const uint64_t now = reader().cursor;
    has_moved = now >= awaited && now <= head_ && (now != cursor || awaited == obstacle_);
  }
  pass_baton(nullptr);
}

bool Inbox::has_come_to(uint64_t position) {
  const uint64_t cursor = reader().cursor;
  if (cursor >= position && cursor <= head_) return true;
  obstacle_ = position;
  return false;
}

// Where there is no room it waits for a good deal of it, so that it is not woken for each entry.
Entry* Inbox::append(const Entry& header) {
  if (head_ + header.size() > reader().cursor + Ring::kSize &&
      !has_come_to(head_ - std::min(head_, Ring::kSize / 2))) {
    return nullptr;
  }
  Entry& entry = block().ring.at(head_);
  entry = header;
  head_ += header.size();
  return &entry;
}

bool Inbox::place(Batch& batch) {
  for (std::string_view rest = std::string_view(batch.entries).substr(batch_offset_);
       !rest.empty();) {
    batch_offset_ = batch.entries.size() - rest.size();
    const BatchEntry taken = take_entry(rest);
    const size_t gap = taken.kind == Entry::Kind::Call ? sizeof(syscalls::Arguments) : 0;
    Entry* entry = append({static_cast<uint32_t>(gap + taken.payload.size()), 0, taken.kind,
                           taken.flags, taken.seat, taken.extra, taken.value, 0});
    if (entry == nullptr) return false;
    std::memcpy(entry->payload() + gap, taken.payload.data(), taken.payload.size());
    if (taken.kind == Entry::Kind::Call) last_call_ = head_;
  }
  batch_offset_ = 0;
  return true;
}

// What only the leader does stays out of the log. The follower may be in a loop by then, which it
// leaves only on an event that comes later.
bool Inbox::passes_over(const Cue& cue) {
  const auto member = members_.find(cue.seat);
  if (member == members_.end()) return false;
  bool& is_passed_over = member->second.is_passed_over;
  if (const auto* request = std::get_if<Request>(&cue.event)) {
    is_passed_over = dialect_.is_leaders_own(*request);
  } else if (const auto* go = std::get_if<Go>(&cue.event)) {
    return std::exchange(is_passed_over, false) && go->signal.empty();
  }
  return is_passed_over && !std::holds_alternative<Checkpoint>(cue.event);
}

// A thread that spins does not look at the log, so it is told when it must have come there.
bool Inbox::place(Cue& cue) {
  if (passes_over(cue)) return true;
  const uint64_t position = head_;
  if (is_halt(cue.event) && !has_come_to(position)) return false;
  if (!append({.kind = Entry::Kind::Resume, .seat = static_cast<uint16_t>(cue.seat)})) return false;
  cues_.push_back({position, cue.seat, std::move(cue.event)});
  const auto member = members_.find(cue.seat);
  if (is_halt(cues_.back().event) && member != members_.end()) member->second.thread->wake();
  return true;
}

bool Inbox::place(const Mark& mark) {
  marks_.push_back({head_, last_call_, mark.ticket});
  return true;
}

// Nothing else of the group runs until the process is gone, as on the leader's host.
bool Inbox::place(const End& end) {
  if (!has_come_to(head_)) return false;
  const bool is_first_look = !std::exchange(is_ending_, true);
  bool is_there = false;
  for (const auto& [seat, member] : members_) {
    if (member.process != end.process) continue;
    is_there = true;
    if (is_first_look) abandon_robust_mutexes(*member.thread, 0);
  }
  if (is_first_look) end_process_(end.process);
  is_ending_ = is_there;
  return !is_there;
}

// The cursor lies in memory that the follower could reach, so it alone proves nothing.
void Inbox::acknowledge() {
  const uint64_t cursor = reader().cursor;
  const uint64_t proven = cues_.empty() ? head_ : cues_.front().position;
  std::optional<uint64_t> ticket;
  for (; !marks_.empty(); marks_.pop_front()) {
    const PlacedMark& mark = marks_.front();
    if (mark.position > std::min(cursor, proven) || !reader().has_agreed(mark.last_call)) break;
    ticket = mark.ticket;
  }
  try {
    if (ticket) link_.send(Acknowledgement{stream_, *ticket});
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the link's reader finds that too
  }
}

// A thread in IP-MON passes the baton on by itself, and rings the doorbell if it goes to a fiber.
void Inbox::pass_baton(const Thread* caller) {
  const replication::Seat holder = reader().baton;
  const auto holding = members_.find(holder);
  if (holder != kNobody && (holding == members_.end() || !holding->second.is_idle)) return;
  const uint64_t cursor = reader().cursor;
  if (cursor >= head_) return;
  const replication::Seat seat = block().ring.at(cursor).seat;
  reader().baton = seat;
  const auto member = members_.find(seat);
  if (member == members_.end()) return;
  if (!std::exchange(member->second.is_idle, false)) {
    ring(block().seat(seat).turn[0]);
  } else if (member->second.thread != caller) {
    member->second.thread->wake();
  }
}

Event Inbox::event_in_log(uint64_t position) const {
  const LoggedEntry entry = group_->entry_at(position);
  const Entry& header = entry.header;
  const auto payload_from = [&](size_t offset) {
    const size_t skipped = std::min(offset, entry.payload.size());
    return Bytes(reinterpret_cast<const char*>(entry.payload.data()) + skipped,
                 entry.payload.size() - skipped);
  };
  if (header.kind == Entry::Kind::Result) return Answer{header.value, header.extra, header.flags};
  if (header.kind == Entry::Kind::Output) return Output{payload_from(0), header.value != 0};
  if (header.kind != Entry::Kind::Call) throw Divergence{Divergence::Cause::Tampering, 0};
  const bool lacks_data = (header.flags & Entry::kTolerated) != 0;
  return Request{
      header.value == replication::kReadTsc ? Request::Kind::Counter : Request::Kind::Call,
      static_cast<uint32_t>(header.value),
      Request::kInProcess | (lacks_data ? uint32_t{Request::kWithoutData} : 0),
      payload_from(sizeof(syscalls::Arguments))};
}

std::optional<Event> Inbox::next(Thread& thread) {
  const std::lock_guard lock(mutex_);
  if (is_frozen_) return std::nullopt;
  Member& member = members_.at(thread.seat);
  block().seat(thread.seat).in_monitor = 1;
  member.is_idle = true;
  pass_baton(&thread);
  const uint64_t cursor = reader().cursor;
  if (cursor > (cues_.empty() ? head_ : cues_.front().position)) {
    throw Divergence{Divergence::Cause::Tampering, 0};
  }
  if (member.is_idle) return std::nullopt;
  if (!cues_.empty() && cues_.front().position == cursor) {
    taken_end_ = cursor + sizeof(Entry);
    return std::move(cues_.front().event);
  }
  taken_end_ = cursor + block().ring.at(cursor).size();
  return event_in_log(cursor);
}

void Inbox::consume() {
  const std::lock_guard lock(mutex_);
  if (is_frozen_) return;
  if (!cues_.empty() && cues_.front().position < taken_end_) cues_.pop_front();
  reader().agree(taken_end_);
  reader().cursor = taken_end_;
  if (taken_end_ >= block().awaited) advance();
}

void Inbox::put_down_baton(const Thread& thread) {
  const std::lock_guard lock(mutex_);
  if (reader().baton == thread.seat) reader().baton = kNobody;
  advance();
}

std::optional<Request> Inbox::halt_for(const Thread& thread) {
  const std::lock_guard lock(mutex_);
  if (cues_.empty()) return std::nullopt;
  const auto& [position, seat, event] = cues_.front();
  if (seat != thread.seat || position != reader().cursor || !is_halt(event)) return std::nullopt;
  return std::get<Request>(event);
}

bool Inbox::has_later_events() {
  const std::lock_guard lock(mutex_);
  return taken_end_ < head_ || !backlog_.empty();
}

}  // namespace mvee::remote
