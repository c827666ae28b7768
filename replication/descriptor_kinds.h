// What both monitors remember about the leader's descriptors.
#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

#include "syscalls/table/row.h"

namespace mvee::replication {

enum class DescriptorKind : uint8_t {
  Unknown,  // not looked at since it was opened
  File,     // a regular file or directory: waits for no other task
  Stream,   // a pipe, terminal, eventfd and so on
  Socket,
  OwnPipe,    // made by this process, so it may be writing to itself
  OwnSocket,  // likewise, of a pair
  Signals,    // a signalfd, whose records may hold a pointer
  Special,    // only GHUMVEE may use it
};

constexpr bool is_own_channel(DescriptorKind kind) {
  return kind == DescriptorKind::OwnPipe || kind == DescriptorKind::OwnSocket;
}

// Whether the call, on a channel of the process's own, is one in which it may send itself pointers.
inline constexpr uint64_t kLongestPointerMessage = 512;
constexpr bool may_carry_pointers(uint64_t number, const syscalls::Arguments& args) {
  return (number == SYS_write || (number == SYS_sendto && args[4] == 0)) &&
         args[2] <= kLongestPointerMessage;
}

// Of the calls that may block, a file makes a task wait for another only in those that lock it.
// Waiting for the disk takes long enough to count too.
// `kind_of(fd)` is asked for each Descriptor argument.
template <class KindOf>
bool may_wait_for_a_task(const syscalls::Call& call, const syscalls::Arguments& args,
                         KindOf&& kind_of) {
  if (!call.may_block || call.number == SYS_fcntl || call.number == SYS_flock ||
      call.number == SYS_fsync || call.number == SYS_fdatasync) {
    return call.may_block;
  }
  bool has_file = false;
  for (unsigned index = 0; index < args.size(); ++index) {
    if (call.args[index].kind != syscalls::Kind::Descriptor) continue;
    if (kind_of(args[index]) != DescriptorKind::File) return true;
    has_file = true;
  }
  return !has_file;
}

// The calls whose data --tolerate can exempt. sendmsg is not among them: its one argument also
// holds the address and passed descriptors.
constexpr bool is_plain_write(uint64_t number) {
  return number == SYS_write || number == SYS_writev || number == SYS_pwrite64 ||
         number == SYS_pwritev || number == SYS_pwritev2 || number == SYS_sendto;
}

constexpr bool is_record_lock(uint64_t number, const syscalls::Arguments& args) {
  const auto command = static_cast<uint32_t>(args[1]);
  return number == SYS_fcntl && (command == F_SETLK || command == F_SETLKW ||
                                 command == F_OFD_SETLK || command == F_OFD_SETLKW);
}

// A cache: the leader fills it when it first uses a descriptor, and empties it on close.
struct DescriptorKinds {
  static constexpr uint32_t kCached = 65536;
  // Which descriptors may be tolerated, so that a write traps until GHUMVEE has cleared it.
  // Damage to the block is unlikely to produce one of these values.
  enum class Guard : uint32_t { None = 0, Files = 0x6b1d'f11e, All = 0x3ca9'0a71 };
  enum Trait : uint8_t {
    kCompared = 1,
    kTolerated = 2,
    kOpenedForReading = 4,  // by IP-MON, so it has not come from another process
    kNonBlocking = 8,       // when last looked at
    kLargeBuffer = 16,      // a TCP socket whose writes may be deferred
    kNeverDeferred = 32,
  };

  [[nodiscard]] DescriptorKind get(uint64_t fd) const {
    return is_cached(fd) ? kinds[static_cast<uint32_t>(fd)] : DescriptorKind::Unknown;
  }
  void set(uint64_t fd, DescriptorKind kind) {
    if (static_cast<uint32_t>(fd) < kCached) kinds[static_cast<uint32_t>(fd)] = kind;
  }
  [[nodiscard]] bool has(uint64_t fd, Trait trait) const {
    return is_cached(fd) && (traits[static_cast<uint32_t>(fd)] & trait) != 0;
  }
  void mark(uint64_t fd, Trait trait, bool value) {
    if (is_cached(fd) && has(fd, trait) != value) traits[static_cast<uint32_t>(fd)] ^= trait;
  }
  [[nodiscard]] bool is_guarded(DescriptorKind kind) const {
    return guard == Guard::All || (guard == Guard::Files && kind == DescriptorKind::File);
  }
  void forget(uint64_t fd) {
    set(fd, DescriptorKind::Unknown);
    if (is_cached(fd)) traits[static_cast<uint32_t>(fd)] = 0;
  }
  // For every call that the leader has made.
  void note_control(uint64_t number, const syscalls::Arguments& args) {
    const auto command = static_cast<uint32_t>(args[1]);
    if ((number == SYS_fcntl && command == F_SETFL) ||
        (number == SYS_ioctl && command == FIONBIO)) {
      mark(args[0], kNonBlocking, false);
    } else if (number == SYS_setsockopt) {
      mark(args[0], kLargeBuffer, false);
    } else if (number == SYS_flock || is_record_lock(number, args) ||
               (number == SYS_fcntl && command == F_SETLEASE)) {
      may_hold_locks = 1;
    }
  }
  [[nodiscard]] bool is_cached(uint64_t fd) const {
    return static_cast<uint32_t>(fd) < kCached && shared == 0;
  }

  uint8_t shared;  // another address space uses the same descriptors, so nothing can be cached
  uint8_t may_hold_locks;
  Guard guard;
  std::array<DescriptorKind, kCached> kinds;
  std::array<uint8_t, kCached> traits;
};

constexpr DescriptorKind kind_by_mode(uint32_t mode) {
  if (S_ISSOCK(mode)) return DescriptorKind::Socket;
  return S_ISREG(mode) || S_ISDIR(mode) ? DescriptorKind::File : DescriptorKind::Stream;
}

}  // namespace mvee::replication
