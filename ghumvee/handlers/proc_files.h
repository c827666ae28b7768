// Telling which open files lead into a variant or the monitor. It goes by the file and not by the
// path that was opened, so links, bind mounts and passed descriptors make no difference.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// How GHUMVEE must treat the leader's descriptor, if not as any other.
std::optional<LocalFile::Kind> local_kind(const Thread& thread, uint64_t fd,
                                          const struct stat& status);
// A buffer or shadow of the monitor's, or a variant's anonymous shared memory.
bool is_hidden_object(const Thread& thread, uint64_t fd, const struct stat& status);
// The task whose directory of /proc it is, or 0.
pid_t task_of_directory(const Thread& thread, uint64_t fd);

// Takes back a descriptor that the call has opened for writing, if the program must not have it.
void check_opened_file(Thread& thread);

}  // namespace mvee
