// Ending a thread or a process. The kernel does not know a follower by the leader's tid, so what it
// would store into memory at that point is stored here, under the run token.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/process/peer.h"

namespace mvee {
namespace {

// Returns the futex words that it has marked.
std::vector<uint64_t> walk_robust_list(const Memory& memory, uint64_t head_address, pid_t tid) {
  struct Head {
    uint64_t first, futex_offset, pending;
  };
  std::vector<uint64_t> marked;
  const std::optional<Head> head =
      head_address == 0 ? std::nullopt : memory.get<Head>(head_address);
  if (!head) return marked;
  const auto abandon = [&](uint64_t entry) {
    const uint64_t address = (entry & ~uint64_t{1}) + head->futex_offset;
    const uint32_t word = memory.get<uint32_t>(address).value_or(0);
    if ((word & FUTEX_TID_MASK) != static_cast<uint32_t>(tid)) return;
    memory.put<uint32_t>(address, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
    marked.push_back(address);
  };
  uint64_t entry = head->first;
  for (int count = 0; count < ROBUST_LIST_LIMIT && entry != 0 && entry != head_address; ++count) {
    abandon(entry);
    entry = memory.get<uint64_t>(entry & ~uint64_t{1}).value_or(0);
  }
  if (head->pending != 0) abandon(head->pending);
  return marked;
}

void wake_one(Thread& thread, uint64_t address) {
  if (thread.run.origin == nullptr) thread.leader().call(SYS_futex, {address, FUTEX_WAKE, 1});
}

void clear_tid(Thread& thread) {
  if (thread.clear_tid[0] == 0) return;
  thread.leader().call(SYS_set_tid_address, {0});
  // A thread that runs in parallel may see the leader's store at once, and its followers then must.
  for (unsigned variant = thread.size(); variant-- > 0;) {
    thread.task(variant).memory().put(thread.clear_tid[variant], pid_t{0});
  }
  wake_one(thread, thread.clear_tid[0]);
}

}  // namespace

void abandon_robust_mutexes(Thread& thread, unsigned first_variant) {
  for (unsigned variant = first_variant; variant < thread.size(); ++variant) {
    const std::vector<uint64_t> marked =
        walk_robust_list(thread.task(variant).memory(),
                         std::exchange(thread.robust_list[variant], 0), thread.visible_tid);
    for (const uint64_t address : marked) {
      if (variant == 0) wake_one(thread, address);
    }
  }
}

bool has_live_siblings(const Thread& thread) {
  return std::ranges::any_of(thread.process->threads, [&](const Thread* other) {
    return other != &thread && !other->has_exited;
  });
}

void handle_exit(Thread& thread) { exit_thread(thread, thread.call().number, thread.args()[0]); }

void exit_thread(Thread& thread, uint64_t number, uint64_t status) {
  if (Nodes* nodes = thread.run.nodes) nodes->exiting(thread, number != SYS_exit, status);
  Process& process = *thread.process;
  const bool others_go_on = number == SYS_exit && has_live_siblings(thread);
  if (others_go_on || thread.group().has_other_processes()) abandon_robust_mutexes(thread, 0);
  if (others_go_on || process.borrows_space) clear_tid(thread);
  if (!others_go_on) {
    if (process.borrows_space) recycle_thread_block(thread);
    process.state = Process::State::Ending;
    // The variants can be torn down in parallel.
    if (!thread.group().has_other_processes()) thread.station().placement.scatter();
    thread.leader().start_call(number, {status});
    throw ThreadExited{};
  }
  recycle_thread_block(thread);
  thread.has_exited = true;
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    thread.task(variant).start_call(number, {status});
  }
  thread.group().leave(thread);
  thread.group().vacate({thread.seat});
  if (thread.own_group.group) thread.space().hidden.spare_groups.push_back(thread.own_group);
  throw ThreadExited{};
}

}  // namespace mvee
