// The futex operations with which the kernel stores into the program's memory. It would do so in
// the leader alone, and at any time. So they are built from plain waits and wakes, and the stores
// are made in all variants under the run token. Nobody's priority is raised, which means little
// while threads run one at a time.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/peer.h"
#include "replication/results.h"

namespace mvee {
namespace {

constexpr uint32_t kLockPi2 = 13;

class FutexWord {
 public:
  FutexWord(Thread& thread, unsigned argument) : thread_(thread), argument_(argument) {}

  [[nodiscard]] uint64_t address() const { return thread_.args()[argument_]; }
  [[nodiscard]] std::optional<uint32_t> load() const {
    return thread_.leader().memory().get<uint32_t>(address());
  }
  bool store(uint32_t value) const {  // NOLINT(modernize-use-nodiscard)
    if (Nodes* nodes = thread_.run.nodes) nodes->stored(thread_, argument_, value);
    return thread_.put_all([&](unsigned variant) { return thread_.args(variant)[argument_]; },
                           value);
  }

 private:
  Thread& thread_;
  unsigned argument_;
};

uint64_t privacy(const Thread& thread) { return thread.args()[1] & FUTEX_PRIVATE_FLAG; }

// `timeout` is absolute, on the clock that `clock_flag` names.
int64_t lock(Thread& thread, const FutexWord& word, bool waits, uint64_t timeout,
             uint64_t clock_flag) {
  const auto own = static_cast<uint32_t>(thread.visible_tid);
  if (word.address() % sizeof own != 0) return -EINVAL;
  for (uint32_t others = 0;; others = FUTEX_WAITERS) {
    const std::optional<uint32_t> value = word.load();
    if (!value) return -EFAULT;
    const uint32_t owner = *value & FUTEX_TID_MASK;
    if (owner == own) return -EDEADLK;
    if (owner == 0) return word.store(*value | own | others) ? 0 : -EFAULT;
    if (thread.leader().call(SYS_sched_getscheduler, {owner}) == -ESRCH) return -ESRCH;
    if (!waits) return -EAGAIN;
    if (!word.store(*value | FUTEX_WAITERS)) return -EFAULT;
    const int64_t result =
        run_blocking(thread, SYS_futex,
                     {word.address(), FUTEX_WAIT_BITSET | privacy(thread) | clock_flag,
                      *value | FUTEX_WAITERS, timeout, 0, FUTEX_BITSET_MATCH_ANY});
    if (replication::is_restart(result)) return replication::kRestartAlways;
    if (result != 0 && result != -EAGAIN) return result;
  }
}

int64_t unlock(Thread& thread, const FutexWord& word) {
  const std::optional<uint32_t> value = word.load();
  if (!value) return -EFAULT;
  if ((*value & FUTEX_TID_MASK) != static_cast<uint32_t>(thread.visible_tid)) return -EPERM;
  if (!word.store(0)) return -EFAULT;
  thread.leader().call(SYS_futex, {word.address(), FUTEX_WAKE | privacy(thread), 1});
  return 0;
}

// Waiters are woken instead of being moved, and then take the lock one by one.
int64_t wait_then_lock(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const uint64_t clock_flag = args[1] & FUTEX_CLOCK_REALTIME;
  if (args[0] == args[4]) return -EINVAL;
  const int64_t result = run_blocking(thread, SYS_futex,
                                      {args[0], FUTEX_WAIT_BITSET | privacy(thread) | clock_flag,
                                       args[2], args[3], 0, FUTEX_BITSET_MATCH_ANY});
  if (result != 0) return replication::is_restart(result) ? replication::kRestartAlways : result;
  const int64_t locked = lock(thread, FutexWord(thread, 4), true, args[3], clock_flag);
  return replication::is_restart(locked) ? -EAGAIN : locked;
}

int64_t wake_for_lock(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (args[0] == args[4] || static_cast<int>(args[2]) != 1 || static_cast<int>(args[3]) < 0) {
    return -EINVAL;
  }
  const uint64_t count = std::min<uint64_t>(static_cast<uint32_t>(args[3]) + 1, INT_MAX);
  return thread.leader().call(
      SYS_futex, {args[0], FUTEX_CMP_REQUEUE | privacy(thread), count, 0, args[4], args[5]});
}

int64_t wake_and_change(Thread& thread) {
  const int64_t result = thread.leader().call(SYS_futex, thread.args());
  const FutexWord word(thread, 4);
  if (const std::optional<uint32_t> value = word.load()) word.store(*value);
  return result;
}

int64_t run_futex(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const FutexWord word(thread, 0);
  // The patched C library takes the leader's word after each such call.
  if (thread.space().is_parallel()) return run_blocking(thread, SYS_futex, args);
  switch (static_cast<uint32_t>(args[1]) & FUTEX_CMD_MASK) {
    case FUTEX_WAKE_OP:
      return wake_and_change(thread);
    case FUTEX_LOCK_PI:
      return lock(thread, word, true, args[3], FUTEX_CLOCK_REALTIME);
    case kLockPi2:
      return lock(thread, word, true, args[3], args[1] & FUTEX_CLOCK_REALTIME);
    case FUTEX_TRYLOCK_PI:
      return lock(thread, word, false, 0, 0);
    case FUTEX_UNLOCK_PI:
      return unlock(thread, word);
    case FUTEX_WAIT_REQUEUE_PI:
      return wait_then_lock(thread);
    case FUTEX_CMP_REQUEUE_PI:
      return wake_for_lock(thread);
    default:
      return -ENOSYS;
  }
}

}  // namespace

void handle_futex(Thread& thread) { thread.set_result(run_futex(thread)); }

}  // namespace mvee
