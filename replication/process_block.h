// What both monitors must know about one address space and its descriptors.
#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

#include "replication/policy.h"
#include "replication/private_memory.h"
#include "replication/temporal.h"

namespace mvee::replication {

enum class DescriptorKind : uint8_t {
  Unknown,  // not looked at since it was opened
  File,     // a regular file or directory: waits for no other task
  Stream,   // a pipe, terminal, eventfd and so on
  Socket,
  OwnPipe,    // made by this process, so it may be writing to itself
  OwnSocket,  // likewise, of a pair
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
// `kind_of(fd)` is asked for each Descriptor argument.
template <class KindOf>
bool may_wait_for_a_task(const syscalls::Call& call, const syscalls::Arguments& args,
                         KindOf&& kind_of) {
  if (!call.may_block || call.number == SYS_fcntl || call.number == SYS_flock)
    return call.may_block;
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

// A cache: the leader fills it when it first uses a descriptor, and empties it on close.
struct DescriptorKinds {
  static constexpr uint32_t kCached = 65536;
  // Which descriptors may be tolerated, so that a write traps until GHUMVEE has cleared it.
  enum class Guard : uint8_t { None, Files, All };
  enum class Clearance : uint8_t { Unknown, Compared, Tolerated };

  [[nodiscard]] DescriptorKind get(uint64_t fd) const {
    return is_cached(fd) ? kinds[static_cast<uint32_t>(fd)] : DescriptorKind::Unknown;
  }
  void set(uint64_t fd, DescriptorKind kind) {
    if (static_cast<uint32_t>(fd) < kCached) kinds[static_cast<uint32_t>(fd)] = kind;
  }
  [[nodiscard]] Clearance clearance(uint64_t fd, DescriptorKind kind) const {
    if (guard == Guard::None || (guard == Guard::Files && kind != DescriptorKind::File))
      return Clearance::Compared;
    return is_cached(fd) ? clearances[static_cast<uint32_t>(fd)] : Clearance::Unknown;
  }
  void clear(uint64_t fd, Clearance clearance) {
    if (is_cached(fd)) clearances[static_cast<uint32_t>(fd)] = clearance;
  }
  void forget(uint64_t fd) {
    set(fd, DescriptorKind::Unknown);
    if (guard != Guard::None) clear(fd, Clearance::Unknown);
  }
  [[nodiscard]] bool is_cached(uint64_t fd) const {
    return static_cast<uint32_t>(fd) < kCached && shared == 0;
  }

  uint8_t shared;  // another address space uses the same descriptors, so nothing can be cached
  Guard guard;
  std::array<DescriptorKind, kCached> kinds;
  std::array<Clearance, kCached> clearances;
};

constexpr DescriptorKind kind_by_mode(uint32_t mode) {
  if (S_ISSOCK(mode)) return DescriptorKind::Socket;
  return S_ISREG(mode) || S_ISDIR(mode) ? DescriptorKind::File : DescriptorKind::Stream;
}

// Programs keep pointers, or half-initialised unions, in epoll_data. The kernel therefore gets the
// number of a slot in this table instead, and each variant keeps its own data there.
struct EpollTable {
  static constexpr uint32_t kSlots = 1 << 17;
  static constexpr uint32_t kFull = kSlots;

  // Only the leader looks slots up; it tells the followers.
  uint32_t slot_for(uint64_t epoll_fd, uint64_t fd) {
    const uint64_t key = ~(epoll_fd << 32 | static_cast<uint32_t>(fd));
    if (key == 0) return 0;  // the kernel will refuse these descriptors
    for (uint32_t probe = 0; probe < kSlots; ++probe) {
      const uint32_t slot = (static_cast<uint32_t>(fd) * 2 + probe) % kSlots;
      if (keys[slot] != 0 && keys[slot] != key) continue;
      keys[slot] = key;
      if (slot >= used) used = slot + 1;
      return slot;
    }
    return kFull;
  }

  uint32_t used;
  std::array<uint64_t, kSlots> keys;
  // Only as many rows are backed by memory as there are variants.
  std::array<std::array<uint64_t, kSlots>, kMaxVariants> data;
};

// Files that the followers hold open for reading, so that IP-MON can map them. GHUMVEE fills it.
struct LentFiles {
  static constexpr uint32_t kSlots = 251;
  static constexpr uint32_t slot_for(uint64_t inode) { return inode % kSlots; }

  struct File {
    uint64_t device;
    uint64_t inode;  // 0 in a free slot
    std::array<uint32_t, kMaxVariants> descriptors;
  };
  std::array<File, kSlots> files;
  uint32_t is_used;
};

constexpr bool is_plain_file_mapping(uint64_t number, const syscalls::Arguments& args) {
  return number == SYS_mmap && args[0] == 0 && args[1] != 0 && args[2] == PROT_READ &&
         (args[3] == MAP_SHARED || args[3] == MAP_PRIVATE);
}

// Must start out zeroed.
struct ProcessBlock {
  ProcessBlock() {}  // NOLINT(modernize-use-equals-default): `= default` would touch every page

  static constexpr uint64_t size_for(unsigned variants) {
    return sizeof(ProcessBlock) - (kMaxVariants - variants) * sizeof(epoll.data[0]);
  }

  std::array<PrivateMemory, kMaxVariants> private_memory;
  DescriptorKinds descriptors;
  Approvals approvals;
  LentFiles lent_files;
  EpollTable epoll;
};

}  // namespace mvee::replication
