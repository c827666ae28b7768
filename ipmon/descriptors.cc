#include "ipmon/descriptors.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "ipmon/kernel.h"

namespace mvee::ipmon {

using replication::DescriptorKind;
using replication::DescriptorKinds;
using syscalls::Arguments;
using syscalls::Call;
using syscalls::Kind;

DescriptorKind Descriptors::kind_of(uint64_t fd) {
  if (const DescriptorKind known = cache_.get(fd); known != DescriptorKind::Unknown) return known;
  struct stat status;
  if (own_call(thread_, SYS_fstat, {fd, address_of(&status)}) != 0) return DescriptorKind::Stream;
  // A file without a name may be a buffer of the monitor's.
  if (S_ISREG(status.st_mode) &&
      (status.st_nlink == 0 || thread_.group->may_be_shadowed(status.st_ino))) {
    return DescriptorKind::Special;
  }
  // Only GHUMVEE can tell which of procfs's files describe the address space.
  struct statfs system;
  if ((S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) && status.st_size == 0 &&
      own_call(thread_, SYS_fstatfs, {fd, address_of(&system)}) == 0 &&
      system.f_type == PROC_SUPER_MAGIC) {
    return DescriptorKind::Special;
  }
  const DescriptorKind kind = replication::kind_by_mode(status.st_mode);
  cache_.set(fd, kind);
  return kind;
}

bool Descriptors::is_nonblocking(uint64_t fd) {
  if (cache_.has(fd, DescriptorKinds::kNonBlocking)) return true;
  const int64_t flags = own_call(thread_, SYS_fcntl, {fd, F_GETFL});
  if (flags < 0 || (flags & O_NONBLOCK) == 0) return false;
  cache_.mark(fd, DescriptorKinds::kNonBlocking, true);
  return true;
}

bool Descriptors::may_wait(const Call& call, const Arguments& args) {
  return replication::may_wait_for_a_task(call, args, [this](uint64_t fd) { return kind_of(fd); });
}

bool Descriptors::will_wait(const Call& call, const Arguments& args) {
  if (!may_wait(call, args)) return false;
  // With one thread there is nobody to hand the token to, so it is seldom worth asking.
  const replication::GroupBlock& group = *thread_.group;
  if (group.has_several_threads == 0 && group.defers_writes == 0) return true;
  switch (call.number) {
    case SYS_open:
    case SYS_openat:
      return false;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_accept:
    case SYS_accept4:
      return !is_nonblocking(args[0]);
    default:
      return true;
  }
}

bool Descriptors::is_silent_close(const Call& call, const Arguments& args) const {
  return call.number == SYS_close && cache_.has(args[0], DescriptorKinds::kOpenedForReading) &&
         cache_.get(args[0]) == DescriptorKind::File && cache_.may_hold_locks == 0;
}

void Descriptors::note_call(const Call& call, const Arguments& args, int64_t result) {
  for (unsigned index = 0; index < 2; ++index) {
    if (call.args[index].kind == Kind::ClosedDescriptor) cache_.forget(args[index]);
  }
  if ((call.number == SYS_open || call.number == SYS_openat) && result >= 0) {
    cache_.mark(result, DescriptorKinds::kOpenedForReading, true);
  }
  cache_.note_control(call.number, args);
}

}  // namespace mvee::ipmon
