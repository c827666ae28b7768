// What the leader knows about its descriptors, and learns from the calls that it makes on them.
#pragma once

#include "ipmon/thread_block.h"

namespace mvee::ipmon {

class Descriptors {
 public:
  explicit Descriptors(ThreadBlock& thread)
      : thread_(thread), cache_(thread.process->descriptors) {}

  replication::DescriptorKind kind_of(uint64_t fd);
  bool may_wait(const syscalls::Call& call, const syscalls::Arguments& args);
  // Whether the call is likely to wait for another task. It may do so even if not.
  bool will_wait(const syscalls::Call& call, const syscalls::Arguments& args);
  // Closing a file that was opened for reading does nothing outside, unless it releases a lock.
  [[nodiscard]] bool is_silent_close(const syscalls::Call& call,
                                     const syscalls::Arguments& args) const;
  void note_call(const syscalls::Call& call, const syscalls::Arguments& args, int64_t result);

 private:
  bool is_nonblocking(uint64_t fd);

  ThreadBlock& thread_;
  replication::DescriptorKinds& cache_;
};

}  // namespace mvee::ipmon
