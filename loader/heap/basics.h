// What the heap has in place of a C library.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>

#include "loader/heap/contract.h"
#include "replication/address_map.h"

#ifdef __aarch64__
#include "loader/heap/arm64.h"
#else
#include "loader/heap/x86_64.h"
#endif

namespace mvee::heap {

using replication::align_up;
using replication::kPageSize;

inline constexpr size_t kAlignment = 16;

// A program may align a buffer to a page within its block and then read as much as still fits, as
// grep does. So a block of this size or more begins equally far into its page in every variant.
inline constexpr size_t kPagedBlock = size_t{16} << 10;

// It varies with the size, so that buffers do not all compete for the same cache sets.
inline size_t offset_in_page(size_t size) {
  constexpr size_t kLine = 64;
  return kLine * (1 + replication::mix(size) % (kPageSize / kLine - 1));
}

extern Config config;

inline bool is_leader() { return config.variant == 0; }
inline uint8_t filler() { return filler_of(config.variant); }
inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

inline uint32_t random_below(uint32_t limit) {
  config.seed = config.seed * 0xd1342543de82ef95 + 1;
  return static_cast<uint32_t>((config.seed >> 32) * limit >> 32);
}

inline uint8_t* map(size_t length, uint64_t flags = 0) {
  return memory_call(SYS_mmap, nullptr, length, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | flags);
}

// For memory that is used here and there, where huge pages would be mostly waste.
inline uint8_t* map_sparse(size_t length) {
  uint8_t* memory = map(length, MAP_NORESERVE);
  if (memory != nullptr) memory_call(SYS_madvise, memory, length, MADV_NOHUGEPAGE);
  return memory;
}

// No byte that a program stores is every variant's filler, so some variant sees any overflow.
// Eight bytes after the block must be readable, of which `padding`, at least one, are its own.
inline void check_padding(const uint8_t* block, size_t size, size_t padding) {
  uint64_t after = 0;
  __builtin_memcpy(&after, block + size, sizeof after);
  after ^= filler() * uint64_t{0x0101010101010101};
  if (after << (padding < 8 ? 64 - 8 * padding : 0) != 0) report(Misuse::Overflow);
  if (block[-1] != filler()) report(Misuse::Underflow);
}

}  // namespace mvee::heap
