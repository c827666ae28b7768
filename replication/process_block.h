// What both monitors must know about one address space and its descriptors.
#pragma once

#include <array>
#include <cstdint>

#include "replication/bpf.h"
#include "replication/descriptor_kinds.h"
#include "replication/ledger.h"
#include "replication/policy.h"
#include "replication/private_memory.h"
#include "replication/temporal.h"

namespace mvee::replication {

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
  // The events of a one-shot watch, until the program has been told that it has fired.
  std::array<uint32_t, kSlots> one_shots;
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
  FilterChains own_filters;
  Ledger ledger;
  EpollTable epoll;
};

}  // namespace mvee::replication
