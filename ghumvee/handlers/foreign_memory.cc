// Calls with which the kernel would copy between address spaces, or keep a program's pages.
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/tracee/lending.h"
#include "replication/results.h"
#include "syscalls/abi/layouts.h"

namespace mvee {
namespace {

using syscalls::abi::IoVector;

std::optional<std::deque<IoVector>> read_vector(const Memory& memory, uint64_t address,
                                                uint64_t count) {
  std::vector<IoVector> parts(count);
  if (!memory.read(address, parts.data(), count * sizeof(IoVector))) return std::nullopt;
  std::erase_if(parts, [](const IoVector& part) { return part.length == 0; });
  return std::deque(parts.begin(), parts.end());
}

// Only a member of the caller's group stands at the same point in every variant.
std::shared_ptr<Thread> find_peer(Thread& thread, pid_t tid) {
  std::shared_ptr<Thread> peer;
  thread.run.for_each_thread([&](Thread& other) {
    if (other.visible_tid == tid && !other.has_exited &&
        (other.process == thread.process || &other.group() == &thread.group())) {
      peer = other.shared_from_this();
    }
  });
  return peer;
}

int64_t copy_for(Thread& thread, const Thread& peer, unsigned variant) {
  const syscalls::Arguments args = thread.args(variant);
  const Memory own = thread.task(variant).memory();
  const Memory other = peer.task(variant).memory();
  auto local = read_vector(own, args[1], args[2]);
  auto remote = read_vector(own, args[3], args[4]);
  if (!local || !remote) return -EFAULT;
  const bool writes = thread.call().number == SYS_process_vm_writev;
  std::array<uint8_t, 64 * 1024> chunk;
  for (int64_t total = 0;;) {
    if (local->empty() || remote->empty()) return total;
    IoVector& here = local->front();
    IoVector& there = remote->front();
    const uint64_t wanted = std::min({here.length, there.length, uint64_t{chunk.size()}});
    size_t size = 0;
    if (!thread.space().overlaps_monitor(variant, {here.base, here.base + wanted}) &&
        !peer.space().overlaps_monitor(variant, {there.base, there.base + wanted})) {
      size = (writes ? own : other).read_some((writes ? here : there).base, chunk.data(), wanted);
      size = (writes ? other : own).write_some((writes ? there : here).base, chunk.data(), size);
    }
    total += static_cast<int64_t>(size);
    if (size < wanted) return total > 0 ? total : -EFAULT;
    for (std::deque<IoVector>* parts : {&*local, &*remote}) {
      parts->front().base += size;
      parts->front().length -= size;
      if (parts->front().length == 0) parts->pop_front();
    }
  }
}

}  // namespace

// Each variant copies from or to its own counterpart of the other process.
void handle_process_memory(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  Task& leader = thread.leader();
  if (args[5] != 0 || args[2] > UIO_MAXIOV || args[4] > UIO_MAXIOV)
    return thread.set_result(-EINVAL);
  const auto local = read_vector(leader.memory(), args[1], args[2]);
  const auto is_negative = [](const IoVector& part) { return part.length > INT64_MAX; };
  if (!local) return thread.set_result(-EFAULT);
  if (std::ranges::any_of(*local, is_negative)) return thread.set_result(-EINVAL);
  if (local->empty()) return thread.set_result(0);

  // Reading at address 0 lets the kernel say whether the caller has any business there.
  const uint64_t scratch = leader.runtime().scratch();
  leader.memory().put(scratch, std::array<IoVector, 2>{{{scratch, 1}, {0, 1}}});
  const int64_t verdict =
      leader.call(SYS_process_vm_readv, {args[0], scratch, 1, scratch + sizeof(IoVector), 1});
  if (verdict < 0 && verdict != -EFAULT) return thread.set_result(verdict);
  const std::shared_ptr<Thread> peer = find_peer(thread, static_cast<pid_t>(args[0]));
  if (!peer || !peer->process->space) return refuse(thread, EPERM);
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    thread.task(variant).registers.set_result(copy_for(thread, *peer, variant));
    if (thread.task(variant).registers.result() != leader.registers.result()) {
      throw Divergence{Divergence::Cause::Results, variant};
    }
  }
}

// The pipe would keep the pages, which could change after they are compared. So the bytes are
// copied.
void handle_vmsplice(Thread& thread) {
  constexpr uint64_t kAllFlags = 0xf;
  const auto [fd, vector, count, flags, unused, also_unused] = thread.args();
  Task& leader = thread.leader();
  if ((static_cast<uint32_t>(flags) & ~kAllFlags) != 0) return thread.set_result(-EINVAL);
  const std::optional<struct stat> status = descriptor_status(leader, fd);
  if (!status || !S_ISFIFO(status->st_mode)) return thread.set_result(-EBADF);
  const bool reads = (leader.call(SYS_fcntl, {fd, F_GETFL}) & O_ACCMODE) == O_RDONLY;
  const auto attempt = [&](uint64_t own_flags) {
    return run_as(thread, reads ? SYS_preadv2 : SYS_pwritev2, [&](unsigned variant) {
      const syscalls::Arguments own = thread.args(variant);
      return syscalls::Arguments{own[0], own[1], own[2], UINT64_MAX, 0, own_flags};
    });
  };
  // Unlike a write, it takes only what fits once there is any room.
  for (;;) {
    int64_t result = attempt(RWF_NOWAIT);
    if (result == -EOPNOTSUPP) result = attempt(0);
    if (result != -EAGAIN || (flags & SPLICE_F_NONBLOCK) != 0) return thread.set_result(result);
    const uint64_t entry = leader.below_stack(sizeof(pollfd));
    leader.memory().put(entry,
                        pollfd{static_cast<int>(fd), static_cast<short>(reads ? POLLIN : POLLOUT)});
    if (run_blocking(thread, SYS_ppoll, {entry, 1}) < 0) {
      return thread.set_result(replication::kRestartIfAllowed);
    }
  }
}

}  // namespace mvee
