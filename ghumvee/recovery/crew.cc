#include "ghumvee/recovery/crew.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/hardening.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"
#include "ghumvee/tracee/run_state.h"
#include "ipmon/image.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;

replication::Ledger::Caller& caller_of(const Thread& thread) {
  return ledger_of(thread).callers[thread.seat];
}

std::vector<Registers> rewound(std::vector<Registers> call) {
  for (Registers& registers : call) registers.rewind_call();
  return call;
}

// A reply that has been sent must not count as a call that is still to be made.
void let_transfers_end(Thread& thread) {
  const replication::Ledger& ledger = ledger_of(thread);
  let_calls_end(thread, [&](const replication::Ledger::Caller& caller) {
    const uint32_t fd = caller.pending - 1;
    return fd < ledger.streams.size() &&
           (ledger.streams[fd].origin == replication::Ledger::Stream::Origin::Other ||
            ledger.streams[fd].awaits_reply != 0);
  });
}

// Whether the leader, which has just been halted, was waiting in its call without any result.
bool was_blocked(const Task& leader) {
  const Registers& registers = leader.registers;
  const loader::Runtime& runtime = leader.runtime();
  for (const uint64_t end :
       {runtime.call_return(), runtime.ipmon() + ipmon::header().gate_return}) {
    if (registers.pc() == end - kSyscallLength) return true;
    if (registers.pc() == end) {
      return replication::is_restart(registers.result()) || registers.result() == -EINTR;
    }
  }
  return false;
}

// A call that the leader has not entered in the ledger may have had its effect all the same.
void stop(Thread& thread) {
  const bool was_running = !thread.leader().is_stopped();
  for (const auto& task : thread.tasks) task->start_over();
  replication::ProcessBlock& block = *thread.space().block;
  caller_of(thread).is_accepting = 0;
  const uint32_t fd = std::exchange(caller_of(thread).pending, 0) - 1;
  if (fd >= block.ledger.streams.size()) return;
  if (was_running && was_blocked(thread.leader()) && caller_of(thread).has_sent_part == 0) return;
  block.ledger.streams[fd].used = block.ledger.streams[fd].broken = block.ledger.round;
  if (block.descriptors.get(fd) < replication::DescriptorKind::OwnPipe)
    block.descriptors.forget(fd);
}

// What the log holds beyond the followers, and deferred writes, belong to the abandoned future.
void reset_group(Thread& restorer) {
  Group& group = restorer.group();
  replication::GroupBlock& block = *group.block;
  for (const Thread* thread : restorer.process->threads) {
    block.token.withdraw(thread->seat);
    block.seat(thread->seat).in_monitor = 0;
    block.seat(thread->seat).hold = replication::SeatState::kNone;
  }
  block.head = block.end;
  group.mark_read();
  group.release(restorer.seat);
}

[[noreturn]] void dismiss(Thread& thread) {
  Task& leader = thread.leader();
  leader.call(SYS_set_tid_address, {0});
  leader.call(SYS_set_robust_list, {0, sizeof(robust_list_head)});
  thread.robust_list = thread.clear_tid = {};
  for (unsigned v = 1; v < thread.size(); ++v) thread.task(v).collect_signals();
  for (const siginfo_t& held : leader.held_signals()) kill(thread.process->pid(), held.si_signo);
  exit_thread(thread, SYS_exit, 0);
}

}  // namespace

bool let_calls_end(Thread& thread,
                   const std::function<bool(const replication::Ledger::Caller&)>& matters) {
  bool yields = false;
  const auto is_settled = [&](const Thread* other) {
    if (other == &thread || other->has_exited || !matters(caller_of(*other))) return true;
    const bool was_asleep = is_asleep(other->leader().tid());
    const bool is_over = thread.group().block->token.is_waiting(other->seat);
    yields |= is_over;
    return is_over || was_asleep;
  };
  const Clock::time_point end = Clock::now() + 200ms;
  while (!std::ranges::all_of(thread.process->threads, is_settled) && Clock::now() < end) {
    thread.wait(Clock::now() + 50us);
  }
  if (!yields) return false;
  thread.release_token();
  thread.acquire_token();
  return true;
}

std::shared_ptr<const ThreadImage> make_image(Thread& thread, std::vector<Registers> registers,
                                              bool repeats_pass) {
  ThreadImage image{.registers = std::move(registers),
                    .blocked_signals = thread.blocked_signals,
                    .robust_list = thread.robust_list,
                    .clear_tid = thread.clear_tid,
                    .tid = thread.visible_tid,
                    .repeats_pass = repeats_pass};
  for (const auto& task : thread.tasks) image.vector_registers.push_back(task->vector_registers());
  return std::make_shared<const ThreadImage>(std::move(image));
}

void apply_image(Thread& thread, const ThreadImage& image) {
  Task& leader = thread.leader();
  if (thread.robust_list != image.robust_list) {
    leader.call(SYS_set_robust_list, {image.robust_list[0], sizeof(robust_list_head)});
    thread.robust_list = image.robust_list;
  }
  if (thread.clear_tid != image.clear_tid) {
    leader.call(SYS_set_tid_address, {image.clear_tid[0]});
    thread.clear_tid = image.clear_tid;
  }
  thread.blocked_signals = image.blocked_signals;
  thread.seen_pause = 0;
  for (unsigned v = 0; v < thread.size(); ++v) {
    Task& task = thread.task(v);
    task.registers = image.registers[v];
    if (!thread.space().owns_gs) task.registers.set_ipmon_base(monitor_gs(thread, v));
    task.set_vector_registers(image.vector_registers[v]);
    step_out_of_ipmon(thread, v);
    task.set_signal_mask(image.blocked_signals);
  }
  if (thread.uses_ipmon()) {
    leader.memory().put<uint32_t>(leader.ipmon_block + offsetof(ipmon::ThreadBlock, completed), 0);
  }
}

const std::shared_ptr<Member>& Crew::member(Thread& thread) {
  std::shared_ptr<Member>& member = members_[&thread];
  if (!member) member = std::make_shared<Member>(Member{.thread = &thread});
  return member;
}

void Crew::thread_ended(Thread& thread) {
  if (const auto node = members_.extract(&thread)) *node.mapped() = {};
  if (restorer_ == &thread) restorer_ = nullptr;
  if (restorer_ != nullptr) restorer_->wake();
}

// Null if the thread is not ready, as when it is just starting.
std::shared_ptr<const ThreadImage> Crew::capture_other(Thread& thread) {
  Member& own = *member(thread);
  const bool is_in_call = !own.call.empty() || !thread.leader().is_stopped();
  // Most threads are still in the call that they were in the last time.
  if (is_in_call && own.latest && own.calls_at_latest == caller_of(thread).calls) return own.latest;
  own.latest.reset();
  if (own.call.empty() && is_in_call && !thread.uses_ipmon()) return nullptr;

  std::vector<Registers> registers = rewound(own.call);
  for (unsigned v = 0; v < thread.size(); ++v) {
    Task& task = thread.task(v);
    task.freeze();
    if (!own.call.empty()) continue;
    const Registers present = task.is_stopped() ? task.registers : task.get_registers();
    if (task.runtime().in_ipmon(present.pc())) {
      const Registers before = std::exchange(task.registers, present);
      registers.push_back(thread.program_registers(v));
      registers.back().leave_call();
      task.registers = before;
    } else if (task.is_stopped() && thread.group().block->token.is_waiting(thread.seat)) {
      registers.push_back(present);
    } else {
      return nullptr;
    }
  }
  std::shared_ptr<const ThreadImage> image = make_image(thread, std::move(registers), is_in_call);
  if (is_in_call) own.latest = image;
  own.calls_at_latest = caller_of(thread).calls;
  return image;
}

CrewImage Crew::capture(Thread& thread, bool repeats_pass) {
  let_transfers_end(thread);
  std::vector<Registers> registers = rewound(member(thread)->call);
  for (unsigned v = registers.size(); v < thread.size(); ++v) {
    registers.push_back(thread.task(v).registers);
  }
  const auto own = make_image(thread, std::move(registers), repeats_pass);
  for (const Clock::time_point end = Clock::now() + 5s; Clock::now() < end;) {
    CrewImage image{{member(thread), own}};
    const auto add = [&](Thread* other) {
      return other == &thread || other->has_exited ||
             (image[member(*other)] = capture_other(*other));
    };
    if (std::ranges::all_of(thread.process->threads, add)) return image;
    thread.wait(Clock::now() + 50us);
  }
  throw Unusable{"one of its threads does not come to rest"};
}

void Crew::recall(Thread& restorer) {
  restorer_ = &restorer;
  for (Thread* thread : restorer.process->threads) {
    if (thread == &restorer || thread->has_exited) continue;
    for (const auto& task : thread->tasks) task->recall();
    thread->wake();
  }
  stop(restorer);
  // The kernel may still store into the memory of a thread that is exiting.
  const auto is_at_rest = [&](Thread* thread) {
    if (thread->has_exited) return thread->leader().tid() == thread->process->pid();
    return thread == &restorer || member(*thread)->is_parked;
  };
  while (!std::ranges::all_of(restorer.process->threads, is_at_rest)) restorer.wait();
  restorer.group().block->queue_state = replication::QueueState::Empty;
}

void Crew::resurrect(Thread& restorer, const std::shared_ptr<Member>& member) {
  constexpr uint64_t kFlags =
      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
  const replication::Seat seat = restorer.run.take_seat();
  if (seat == replication::kNobody) throw Unusable{"there are too many threads"};
  std::vector<pid_t> tids(restorer.size());
  pid_t visible_tid = 0;
  for (unsigned v = restorer.size(); v-- > 0;) {
    visible_tid = static_cast<pid_t>(
        require_call(restorer.task(v), "start a thread again", SYS_clone, {kFlags}));
    tids[v] = restorer.task(v).child();
  }
  const auto thread =
      std::make_shared<Thread>(restorer.run, restorer.process, seat, restorer.station(), tids);
  thread->visible_tid = visible_tid;
  thread->own_filter = restorer.own_filter;
  thread->pinning = restorer.pinning;
  caller_of(*thread).pending = caller_of(*thread).is_accepting = 0;
  thread->process->threads.insert(thread.get());
  thread->group().join(*thread);
  member->thread = thread.get();
  members_[thread.get()] = member;
  restorer.run.serve(thread, [parent = restorer.shared_from_this()](Thread& self) {
    self.run.observer.recover(self, std::nullopt);
    self.run.observer.thread_started(self, parent.get());
  });
}

void Crew::reassign(Thread& restorer, const CrewImage& image) {
  for (const auto& [own, saved] : image) {
    if (own->thread == nullptr) resurrect(restorer, own);
    const Thread& thread = *own->thread;
    if (thread.has_exited) throw Unusable{"its main thread has exited since"};
    // That is where the C library keeps a thread's id.
    if (thread.visible_tid == saved->tid || saved->clear_tid[0] == 0) continue;
    const PerVariant& places = saved->clear_tid;
    restorer.put_all([&](unsigned variant) { return places[variant]; }, thread.visible_tid);
  }
  reset_group(restorer);
  restorer_ = nullptr;
  for (Thread* thread : restorer.process->threads) {
    const auto saved = image.find(member(*thread));
    *member(*thread) = {.thread = thread,
                        .destiny = saved == image.end() ? nullptr : saved->second};
    thread->wake();
  }
}

void Crew::rejoin(Thread& thread) {
  const std::shared_ptr<Member> own = member(thread);
  stop(thread);
  if (restorer_ != nullptr) {
    own->is_parked = true;
    restorer_->wake();
    while (own->is_parked) thread.wait();
  }
  const std::shared_ptr<const ThreadImage> image = own->destiny;
  if (!image) dismiss(thread);
  apply_image(thread, *image);
  own->repeats_pass = image->repeats_pass;
  thread.acquire_token();
}

}  // namespace mvee
