// A traced task is woken even by a signal that it ignores, and by the monitor's requests to stop. A
// blocking write then returns what it has sent so far, where natively it would have gone on.
#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

#include "syscalls/abi/layouts.h"
#include "syscalls/table/row.h"

namespace mvee::replication {

struct Attempt {
  int64_t result;
  bool was_disturbed;  // by something that the program does not see
};

// Sends the rest of a write that `first` has left, one buffer at a time, with
// `Attempt run(number, args)`. Returns the result of the whole call, which may be any call.
template <class Memory, class Run>
int64_t finish_write(uint64_t number, const syscalls::Arguments& args, Attempt first,
                     Memory& memory, Run&& run) {
  int64_t done = first.result;
  const bool is_send = number == SYS_sendto || number == SYS_sendmsg;
  const bool has_vector = number == SYS_writev || number == SYS_sendmsg;
  if (!first.was_disturbed || done <= 0 || (!is_send && !has_vector && number != SYS_write)) {
    return done;
  }
  syscalls::abi::MessageHeader header{.vectors = args[1], .vector_count = has_vector ? args[2] : 1};
  if (number == SYS_sendmsg && !memory.read(args[1], &header, sizeof header)) return done;
  const uint64_t flags = is_send ? args[has_vector ? 2 : 3] & ~uint64_t{MSG_FASTOPEN} : 0;

  uint64_t offset = done;
  for (uint32_t index = 0; index < static_cast<uint32_t>(header.vector_count); ++index) {
    syscalls::abi::IoVector part{args[1], args[2]};
    if (has_vector && !memory.read(header.vectors + index * sizeof part, &part, sizeof part)) break;
    while (offset < part.length) {
      const uint64_t size = std::min(part.length - offset, syscalls::abi::kTransferMax - done);
      const Attempt next = run(is_send ? SYS_sendto : SYS_write,
                               syscalls::Arguments{args[0], part.base + offset, size, flags});
      if (next.result <= 0) return done;
      done += next.result;
      offset += next.result;
      if (offset < part.length && !next.was_disturbed) return done;
    }
    offset -= part.length;
  }
  return done;
}

}  // namespace mvee::replication
