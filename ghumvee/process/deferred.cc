#include "ghumvee/process/deferred.h"

#include "ghumvee/tracee/lending.h"
#include "ipmon/thread_block.h"

namespace mvee {

using replication::DeferredWrites;
using replication::QueueState;

bool can_send_deferred_writes(const Thread& thread) {
  return take_copy(thread.process->pid(), INT_MAX) || errno == EBADF;
}

bool send_deferred_writes(Thread& thread) {
  replication::GroupBlock& block = *thread.group().block;
  QueueState state = QueueState::Waiting;
  if (!block.queue_state.compare_exchange_strong(state, QueueState::InMonitor))
    return state == QueueState::Empty;
  const auto queue = std::make_unique_for_overwrite<DeferredWrites>();
  const uint64_t address = ipmon::staging_below(thread.leader().ipmon_block);
  bool is_agreed = thread.uses_ipmon() && block.token.owner() == thread.seat &&
                   thread.leader().memory().read(address, queue.get(), sizeof *queue);
  if (is_agreed && queue->mark != DeferredWrites::kMark) queue->position = queue->count = 0;
  for (unsigned variant = 1; variant < thread.run.readers_end(); ++variant) {
    is_agreed = is_agreed && block.readers[variant].has_agreed(queue->position);
  }
  if (is_agreed) {
    queue->count = std::min(queue->count, DeferredWrites::kMostWrites);
    std::vector<Descriptor> sockets;
    for (DeferredWrites::Write& write : std::span(queue->writes).first(queue->count)) {
      write.fd = sockets.emplace_back(take_copy(thread.process->pid(), write.fd)).get();
      write.size = std::min(write.size, DeferredWrites::kLargestWrite);
    }
    queue->send([](long number, const syscalls::Arguments& args) {
      const int64_t result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
      return result < 0 ? -errno : result;
    });
  }
  block.queue_state = is_agreed ? QueueState::Empty : QueueState::Waiting;
  return is_agreed;
}

}  // namespace mvee
