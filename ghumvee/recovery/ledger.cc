#include "ghumvee/recovery/ledger.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "ghumvee/tracee/lending.h"
#include "syscalls/abi/numbers.h"

namespace mvee {

using replication::Ledger;
using StreamOrigin = Ledger::Stream::Origin;

void note_descriptor_call(Thread& thread, const syscalls::Arguments& args, int64_t result) {
  replication::Bookkeeper books = books_of(thread);
  const uint64_t number = thread.arrivals[0].number;
  const auto fd = static_cast<uint32_t>(args[0]);
  if (fd >= Ledger::kDescriptors) return;
  if (number == SYS_connect && (result == 0 || result == -EINPROGRESS)) {
    const Descriptor socket = take_copy(thread.process->pid(), fd);
    int type = SOCK_STREAM;
    socklen_t size = sizeof type;
    getsockopt(socket.get(), SOL_SOCKET, SO_TYPE, &type, &size);
    if (type != SOCK_DGRAM) books.note_connection(fd, StreamOrigin::Connected);
  }
  if (result < 0) return;
  if (number == SYS_close_range && (args[2] & CLOSE_RANGE_CLOEXEC) == 0) {
    const uint64_t last = std::min<uint64_t>(static_cast<uint32_t>(args[1]),
                                             thread.memory(0).descriptor_table_size());
    for (uint64_t closed = fd; closed <= last; ++closed) books.note_close(closed);
  }
  const auto command = static_cast<int>(args[1]);
  const bool copies = number == SYS_dup || number == syscalls::nr::dup2 || number == SYS_dup3 ||
                      (number == SYS_fcntl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC));
  if (!copies || result == fd) return;
  books.note_close(result);
  books.note_connection(result, ledger_of(thread).streams[fd].origin);
}

void inherit_connections(const Thread& parent, Thread& child) {
  const Ledger& ledger = ledger_of(parent);
  const uint32_t last = std::min(ledger.highest_connection, Ledger::kDescriptors - 1);
  for (uint32_t fd = 0; fd <= last; ++fd) {
    const StreamOrigin origin = ledger.streams[fd].origin;
    if (origin != StreamOrigin::Other) books_of(child).note_connection(fd, origin);
  }
}

}  // namespace mvee
