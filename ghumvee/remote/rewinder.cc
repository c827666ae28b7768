#include "ghumvee/remote/rewinder.h"

#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/signals.h"
#include "ghumvee/recovery/keeper.h"
#include "ghumvee/recovery/unusable.h"
#include "ghumvee/remote/replay.h"
#include "ghumvee/remote/session.h"

namespace mvee::remote {
namespace {

using namespace std::chrono_literals;

// As on the leader's host, a call that has no result yet will be made anew.
std::shared_ptr<const ThreadImage> capture(Thread& thread) {
  Task& task = thread.leader();
  const Guest& guest = Guest::of(thread);
  const bool is_in_ipmon = thread.group().block->seat(thread.seat).in_monitor == 0;
  if (!is_in_ipmon) return make_image(thread, {guest.entry.value_or(task.registers)}, false);
  task.freeze();
  const Registers before = std::exchange(task.registers, task.get_registers());
  Registers registers = thread.program_registers(0);
  registers.leave_call();
  task.registers = before;
  return make_image(thread, {registers}, false);
}

Thread& start_again(Thread& restorer, replication::Seat seat) {
  constexpr uint64_t kFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  if (restorer.leader().call(SYS_clone, {kFlags}) < 0) throw Failure("cannot start a thread again");
  const auto thread =
      std::make_shared<Thread>(restorer.run, restorer.process, seat, restorer.station(),
                               std::vector{restorer.leader().child()});
  thread->own_filter = restorer.own_filter;
  thread->pinning = restorer.pinning;
  thread->process->threads.insert(thread.get());
  thread->group().join(*thread);
  restorer.run.serve(thread, [](Thread& self) { self.run.observer.recover(self, std::nullopt); });
  return *thread;
}

}  // namespace

void Rewinder::take_checkpoint(Thread& thread, const std::vector<uint64_t>& kept) {
  const auto is_ready = [](const Thread* other) {
    return other->has_exited || Guest::of(*other).is_following;
  };
  while (!std::ranges::all_of(thread.process->threads, is_ready)) thread.wait(Clock::now() + 50us);
  drop_unless(
      thread, [&](const Saved& saved) { return std::ranges::count(kept, saved.id) != 0; },
      dropped_.size() > kept.size());
  const AddressSpace& space = thread.space();
  const replication::EpollTable& epoll = space.block->epoll;
  Saved saved{.id = kept.back(),
              .forks = thread.process->forks,
              .actions = *thread.process->actions,
              .code_room = space.code_room,
              .mapped_room = space.mapped_room,
              .private_memory = space.block->private_memory[0]};
  saved.epoll_data.assign(epoll.data[0].begin(),
                          epoll.data[0].begin() + std::min(epoll.used, epoll.kSlots));
  for (Thread* member : thread.process->threads) {
    if (!member->has_exited) saved.crew[member->visible_tid] = capture(*member);
  }
  try {
    saved.snapshot.emplace(thread, 0);
    saved_.push_back(std::move(saved));
  } catch (const Unusable& unusable) {
    setback_ = unusable.reason;
  }
}

void Rewinder::drop_unless(Thread& thread, const std::function<bool(const Saved&)>& is_kept,
                           bool waits) {
  for (auto next = saved_.begin(); next != saved_.end();) {
    const auto saved = next++;
    if (is_kept(*saved)) continue;
    if (saved->snapshot) saved->snapshot->kill();
    dropped_.splice(dropped_.end(), saved_, saved);
  }
  dropped_.remove_if(
      [&](Saved& saved) { return !saved.snapshot || saved.snapshot->bury(thread, waits); });
}

void Rewinder::drop_all(Thread& thread) {
  drop_unless(
      thread, [](const Saved&) { return false; }, true);
}

void Rewinder::thread_ended(Thread& thread) {
  std::erase(parked_, &thread);
  destinies_.erase(&thread);
  if (thread.process->threads.size() == 1) drop_all(thread);
  if (!parked_.empty()) parked_.front()->wake();
}

void Rewinder::recall(Thread& thread) {
  const Guest& guest = Guest::of(thread);
  const bool is_parked = std::ranges::count(guest.process->rewinder.parked_, &thread) != 0;
  if (!is_parked && guest.inbox && guest.inbox->is_frozen()) throw Recalled{};
}

bool Rewinder::is_in_charge(const Thread& thread) const {
  // The kernel may still store into the memory of a thread that is exiting.
  const auto is_at_rest = [&](const Thread* other) {
    if (other->has_exited) return other->leader().tid() == other->process->pid();
    return std::ranges::count(parked_, other) != 0;
  };
  return destinies_.empty() && parked_.front() == &thread &&
         std::ranges::all_of(thread.process->threads, is_at_rest);
}

void Rewinder::park(Session& session, Thread& thread) {
  Guest& guest = Guest::of(thread);
  if (std::ranges::count(parked_, &thread) == 0) parked_.push_back(&thread);
  parked_.front()->wake();
  guest.is_following = false;
  thread.group().vacate({thread.seat});
  if (const Arrival arrival = std::exchange(thread.arrivals[0], {});
      arrival.kind == Arrival::Kind::Fault) {
    repair_forced_signal(thread, 0, arrival.signal.si_signo);
  }
  while (!destinies_.contains(&thread)) {
    const std::optional<Message> order =
        is_in_charge(thread) ? session.take_order(guest.inbox->stream()) : std::nullopt;
    if (!order) {
      thread.wait();
    } else if (const auto* rewind = std::get_if<Rewind>(&*order)) {
      Rewound answer{rewind->stream};
      owes_answer_ = true;
      freezes_ = guest.inbox->freezes();
      try {
        restore(thread, rewind->checkpoint);
      } catch (const Unusable& unusable) {
        answer.obstacle = unusable.reason;
      }
      owes_answer_ = false;
      session.send(answer);
    } else {
      reassign(session, thread, std::get<Reassign>(*order).roles);
    }
  }
  const Destiny image = destinies_.extract(&thread).mapped();
  std::erase(parked_, &thread);
  if (!image) {
    thread.robust_list = thread.clear_tid = {};
    exit_thread(thread, SYS_exit, 0);
  }
  thread.robust_list = image->robust_list;
  thread.clear_tid = image->clear_tid;
  apply_image(thread, *image);
  thread.group().block->seat(thread.seat).in_monitor = 1;
  recall(thread);  // the next rollback may have begun already
}

void Rewinder::restore(Thread& thread, uint64_t id) {
  // A page that is shared with a later snapshot would pass for unchanged.
  drop_unless(
      thread, [&](const Saved& saved) { return saved.id <= id; }, true);
  if (saved_.empty() || saved_.back().id != id) throw Unusable{setback_};
  Saved& saved = saved_.back();
  AddressSpace& space = thread.space();
  if (saved.snapshot) {
    saved.snapshot->restore(
        thread, {.mappings = true,
                 .sharing = saved.forks != thread.process->forks || merges_equal_pages()});
  }
  space.code_room = saved.code_room;
  space.mapped_room = saved.mapped_room;
  space.block->private_memory[0] = saved.private_memory;
  std::ranges::copy(saved.epoll_data, space.block->epoll.data[0].begin());
  restore_actions(thread, saved.actions);
}

void Rewinder::reassign(Session& session, Thread& thread, const std::vector<Role>& roles) {
  const Guest& guest = Guest::of(thread);
  std::map<const Thread*, Destiny> destinies;
  for (const Thread* member : parked_) destinies[member] = nullptr;
  for (const Role& role : roles) {
    const auto saved_tid = static_cast<pid_t>(role.saved_tid);
    if (saved_.empty() || !saved_.back().crew.contains(saved_tid)) throw out_of_turn();
    const auto found = std::ranges::find(parked_, role.seat, &Thread::seat);
    Thread& member = found != parked_.end() ? **found : start_again(thread, role.seat);
    if (found == parked_.end()) {
      session.admit(member, guest.process, guest.inbox->stream());
      parked_.push_back(&member);
    }
    const Destiny& image = destinies[&member] = saved_.back().crew.at(saved_tid);
    member.visible_tid = static_cast<pid_t>(role.tid);
    // That is where the C library keeps a thread's id.
    if (role.tid != role.saved_tid) thread.leader().memory().put(image->clear_tid[0], role.tid);
  }
  destinies_ = std::move(destinies);
  guest.inbox->thaw(freezes_);
  for (Thread* member : parked_) member->wake();
}

}  // namespace mvee::remote
