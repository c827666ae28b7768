// Anonymous private memory, which each variant manages without comparison: real compilers and
// allocators differ there even under a mirrored layout. It can never be executable or shared.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include "replication/allocator.h"
#include "syscalls/table/row.h"

namespace mvee::replication {

struct PrivateMemory {
  Range heap;  // where the break may grow
  Allocator mappings;
  // malloc grows and trims the heap of a thread's arena by a call for every few pages. Where
  // threads run in parallel such a trap is slow, and an agent gives every variant the same
  // addresses anyway.
  bool has_arena_heaps = false;

  [[nodiscard]] bool contains(uint64_t address, uint64_t length) const {
    return mappings.used().contains(address, length) || heap.contains(address, length);
  }
};

inline constexpr uint64_t kAnyFixed = MAP_FIXED | MAP_FIXED_NOREPLACE;
inline constexpr uint64_t kPrivateMapping = MAP_PRIVATE | MAP_ANONYMOUS;
inline constexpr uint64_t kFreshMapping = kPrivateMapping | MAP_FIXED_NOREPLACE;
inline constexpr uint64_t kReadWrite = PROT_READ | PROT_WRITE;
inline constexpr uint64_t kPrivateMappingOptions =
    kAnyFixed | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_LOCKED;
inline constexpr uint64_t kLastPrivateAdvice = 25;  // MADV_COLLAPSE; later ones need privilege

// glibc asks for twice the size where it has to find an aligned part.
inline bool reserves_arena_heap(const syscalls::Arguments& args) {
  constexpr uint64_t kHeap = uint64_t{64} << 20;
  return args[3] == (kPrivateMapping | MAP_NORESERVE) && (args[1] == kHeap || args[1] == 2 * kHeap);
}

inline bool is_private_call(uint64_t number, const syscalls::Arguments& args,
                            const PrivateMemory& memory) {
  switch (number) {
    case SYS_brk:
      return true;
    case SYS_mmap:
      if ((args[3] & ~kPrivateMappingOptions) != kPrivateMapping || (args[2] & ~kReadWrite) != 0) {
        return false;
      }
      if ((args[3] & kAnyFixed) != 0) return memory.contains(args[0], args[1]);
      if (args[2] == PROT_NONE) return memory.has_arena_heaps && reserves_arena_heap(args);
      return args[1] != 0;
    case SYS_munmap:
      return memory.contains(args[0], args[1]);
    case SYS_mprotect:
      return (args[2] & ~kReadWrite) == 0 && memory.contains(args[0], args[1]);
    case SYS_madvise:
      return args[2] <= kLastPrivateAdvice && args[2] != MADV_REMOVE &&
             memory.contains(args[0], args[1]);
    case SYS_mremap:
      return memory.contains(args[0], args[1]) &&
             ((args[3] & MREMAP_FIXED) == 0 || memory.contains(args[4], args[2]));
    default:
      return false;
  }
}

// Does what mremap does, but takes any new address from `allocator`: the kernel's own choice would
// lie outside the slice. `kernel(number, arguments)` makes a call.
template <class Placer, class Kernel>
int64_t remap(const syscalls::Arguments& args, Placer& allocator, Kernel&& kernel) {
  const auto [address, old_length, new_length, flags, target, unused] = args;
  if ((flags & MREMAP_FIXED) != 0 || (flags & MREMAP_MAYMOVE) == 0) return kernel(SYS_mremap, args);
  const bool keeps_old = (flags & MREMAP_DONTUNMAP) != 0 || old_length == 0;
  if (!keeps_old) {
    const int64_t result =
        kernel(SYS_mremap, {address, old_length, new_length, flags ^ MREMAP_MAYMOVE});
    if (result != -ENOMEM) return result;
  }
  const int64_t room = allocator.place(new_length, kPageSize, [&](uint64_t proposal) {
    return kernel(SYS_mmap, {proposal, new_length, PROT_NONE,
                             kPrivateMapping | MAP_NORESERVE | MAP_FIXED_NOREPLACE});
  });
  if (room < 0) return room;
  const auto to = static_cast<uint64_t>(room);
  const int64_t result =
      kernel(SYS_mremap, {address, old_length, new_length, flags | MREMAP_FIXED, to});
  if (result < 0) {
    kernel(SYS_munmap, {to, new_length});
    allocator.release(to, new_length);
  } else if (!keeps_old) {
    allocator.release(address, old_length);
  }
  return result;
}

// Precondition: is_private_call.
template <class Kernel>
int64_t run_private_call(uint64_t number, syscalls::Arguments args, PrivateMemory& memory,
                         Kernel&& kernel) {
  if (number == SYS_mremap) return remap(args, memory.mappings, kernel);
  if (number == SYS_mmap && (args[3] & kAnyFixed) == 0) {
    const auto map_at = [&](uint64_t address) {
      return kernel(SYS_mmap,
                    {address, args[1], args[2], args[3] | MAP_FIXED_NOREPLACE, 0, args[5]});
    };
    if (memory.mappings.used().contains(args[0], args[1])) {
      if (const int64_t hinted = map_at(align_down(args[0])); hinted >= 0) return hinted;
    }
    return memory.mappings.place(args[1], alignment_for(args[1], args[0]), map_at);
  }
  const int64_t result = kernel(number, args);
  if (number == SYS_munmap && result == 0) memory.mappings.release(args[0], args[1]);
  return result;
}

}  // namespace mvee::replication
