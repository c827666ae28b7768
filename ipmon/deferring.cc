#include "ipmon/deferring.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include "ipmon/log_writer.h"
#include "replication/staging.h"

namespace mvee::ipmon {
namespace {

using replication::DeferredWrites;
using replication::DescriptorKind;
using replication::DescriptorKinds;
using replication::QueueState;
using syscalls::Arguments;
using syscalls::abi::IoVector;

static_assert(sizeof(DeferredWrites) <= replication::kOutputRoom);

template <class T>
bool get_option(const ThreadBlock& thread, uint64_t fd, uint64_t level, uint64_t name, T& value) {
  socklen_t size = sizeof value;
  return own_call(thread, SYS_getsockopt,
                  {fd, level, name, address_of(&value), address_of(&size)}) == 0 &&
         size == sizeof value;
}

// How much a TCP connection is sure to take: it is open both ways, nothing of it is still queued,
// and its buffer and the peer's window have room.
uint32_t room_in(ThreadBlock& thread, uint64_t fd) {
  constexpr uint8_t kEstablished = 1;
  constexpr uint32_t kOverhead = 2;  // the kernel counts its bookkeeping against the buffer
  DescriptorKinds& cache = thread.process->descriptors;
  if (cache.has(fd, DescriptorKinds::kNeverDeferred)) return 0;
  if (!cache.has(fd, DescriptorKinds::kLargeBuffer)) {
    uint32_t buffer = 0, protocol = 0, low_water = 0;
    const bool is_fit =
        get_option(thread, fd, SOL_SOCKET, SO_PROTOCOL, protocol) && protocol == IPPROTO_TCP &&
        get_option(thread, fd, SOL_SOCKET, SO_SNDBUF, buffer) &&
        buffer > kOverhead * DeferredWrites::kLargestWrite &&
        get_option(thread, fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, low_water) && low_water == 0;
    cache.mark(fd, is_fit ? DescriptorKinds::kLargeBuffer : DescriptorKinds::kNeverDeferred, true);
    if (!is_fit) return 0;
  }
  tcp_info info;
  if (!get_option(thread, fd, IPPROTO_TCP, TCP_INFO, info) || info.tcpi_state != kEstablished ||
      info.tcpi_unacked != 0 || info.tcpi_notsent_bytes != 0) {
    return 0;
  }
  return std::min(info.tcpi_snd_wnd, DeferredWrites::kLargestWrite);
}

// The program's side of a write.
class Source {
 public:
  Source(ThreadBlock& thread, uint16_t number, const Arguments& args)
      : thread_(thread), number_(number), args_(args) {
    constexpr uint32_t kPlainFlags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE;
    if (number == SYS_sendmsg) {
      syscalls::abi::MessageHeader header{};
      is_plain_ = ProgramMemory::read(args[1], &header, sizeof header) && header.name == 0 &&
                  header.control_length == 0;
      flags = args[2];
      args_[1] = header.vectors;
      args_[2] = header.vector_count;
    } else if (number == SYS_sendto) {
      is_plain_ = args[4] == 0;
      flags = args[3];
    } else if (number == SYS_sendfile) {
      is_plain_ = args[2] != 0 && thread.process->descriptors.get(args[1]) == DescriptorKind::File;
    } else {
      is_plain_ = number == SYS_write || number == SYS_writev;
    }
    is_plain_ &= (flags & ~kPlainFlags) == 0;
  }

  [[nodiscard]] bool is_plain() const { return is_plain_; }

  // Returns the size, or 0 if the kernel must deal with the call.
  uint64_t take(uint8_t* to, uint64_t room) const {
    if (number_ == SYS_sendfile) return take_from_file(to, room);
    if (number_ == SYS_write || number_ == SYS_sendto) {
      return args_[2] <= room && ProgramMemory::read(args_[1], to, args_[2]) ? args_[2] : 0;
    }
    uint64_t size = 0;
    for (uint64_t index = 0; index < args_[2]; ++index) {
      IoVector part;
      if (index == syscalls::abi::kIoVectorMax ||
          !ProgramMemory::read(args_[1] + index * sizeof part, &part, sizeof part) ||
          part.length > room - size || !ProgramMemory::read(part.base, to + size, part.length)) {
        return 0;
      }
      size += part.length;
    }
    return size;
  }

  uint32_t flags = 0;

 private:
  // The file may be closed before the queue is sent.
  uint64_t take_from_file(uint8_t* to, uint64_t room) const {
    uint64_t offset = 0;
    if (args_[3] > room || !ProgramMemory::read(args_[2], &offset, sizeof offset)) return 0;
    const int64_t size =
        own_call(thread_, SYS_pread64, {args_[1], address_of(to), args_[3], offset});
    offset += size;
    return size > 0 && ProgramMemory::write(args_[2], &offset, sizeof offset) ? size : 0;
  }

  ThreadBlock& thread_;
  uint16_t number_;
  Arguments args_;
  bool is_plain_;
};

// Each connection has one entry, so that no write counts on room that another will take.
uint64_t append(ThreadBlock& thread, DeferredWrites& queue, int32_t fd, const Source& source) {
  uint32_t index = 0;
  while (index < queue.count && queue.writes[index].fd != fd) ++index;
  if (index + 1 < queue.count || index == DeferredWrites::kMostWrites) return 0;
  DeferredWrites::Write& write = queue.writes[index];
  if (index == queue.count) write = {fd, 0, 0, room_in(thread, fd)};
  const uint64_t size =
      write.room == 0 ? 0
                      : source.take(queue.data[index].data() + write.size, write.room - write.size);
  if (size == 0) return 0;
  ++thread.group->deferred_calls;
  write.size += size;
  write.flags = source.flags;
  queue.count = index + 1;
  queue.position = thread.group->end;
  return size;
}

}  // namespace

bool defer_write(ThreadBlock& thread, const syscalls::Call& call, const Arguments& args,
                 int64_t& result) {
  if (thread.group->defers_writes.load(std::memory_order_relaxed) == 0 || !call.may_block)
    return false;
  const Source source(thread, call.number, args);
  if (!source.is_plain() || thread.process->descriptors.get(args[0]) != DescriptorKind::Socket)
    return false;
  LogWriter log(thread);
  DeferredWrites& queue = log.lock_queue();
  result = static_cast<int64_t>(append(thread, queue, static_cast<int32_t>(args[0]), source));
  thread.group->queue_state.store(queue.count == 0 ? QueueState::Empty : QueueState::Waiting,
                                  std::memory_order_release);
  return result != 0;
}

bool may_overtake_writes(const syscalls::Call& call) {
  return call.number != SYS_ioctl && call.number != SYS_getsockopt &&
         call.number != SYS_sched_yield;
}

}  // namespace mvee::ipmon
