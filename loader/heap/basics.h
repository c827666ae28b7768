// What the heap has in place of a C library.
#pragma once

#include <emmintrin.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>

#include "loader/heap/contract.h"
#include "replication/address_map.h"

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

[[noreturn, gnu::always_inline]] inline void report(Misuse misuse) {
  asm volatile("ud2" : : "D"(static_cast<uint64_t>(misuse)));
  __builtin_unreachable();
}

// One site for all calls, so that IP-MON soon takes it over. Null on failure.
[[gnu::noinline]] inline uint8_t* memory_call(int64_t number, const void* address, size_t length,
                                              uint64_t third = 0, uint64_t flags = 0) {
  asm volatile("mov %4, %%r10; mov $-1, %%r8; xor %%r9d, %%r9d; syscall"
               : "+a"(number)
               : "D"(address), "S"(length), "d"(third), "r"(flags)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return number < 0 ? nullptr : reinterpret_cast<uint8_t*>(number);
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

// Below this, a string instruction takes longer to start than a loop takes.
inline constexpr size_t kLongString = 1024;

inline void fill(uint8_t* to, size_t size, uint8_t byte) {
  if (size >= kLongString) {
    asm volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
  } else if (size >= sizeof(__m128i)) {
    const __m128i bytes = _mm_set1_epi8(static_cast<char>(byte));
    uint8_t* last = to + size - sizeof bytes;
    for (; to < last; to += sizeof bytes) _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(last), bytes);
  } else {
    while (size-- > 0) to[size] = byte;
  }
}

inline void copy(uint8_t* to, const uint8_t* from, size_t size) {
  if (size >= kLongString) {
    asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    return;
  }
  size_t done = 0;
  for (; done + sizeof(__m128i) <= size; done += sizeof(__m128i)) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  for (; done < size; ++done) to[done] = from[done];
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
