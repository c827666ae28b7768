// The heap's instructions on arm64.
#pragma once

#include <cstddef>
#include <cstdint>

#include "loader/heap/contract.h"

namespace mvee::heap {

[[noreturn, gnu::always_inline]] inline void report(Misuse misuse) {
  register auto x0 asm("x0") = static_cast<uint64_t>(misuse);
  asm volatile("udf #0" : : "r"(x0));
  __builtin_unreachable();
}

// Null on failure.
[[gnu::noinline]] inline uint8_t* memory_call(int64_t number, const void* address, size_t length,
                                              uint64_t third = 0, uint64_t flags = 0) {
  register int64_t x8 asm("x8") = number;
  register auto x0 asm("x0") = reinterpret_cast<int64_t>(address);
  register size_t x1 asm("x1") = length;
  register uint64_t x2 asm("x2") = third;
  register uint64_t x3 asm("x3") = flags;
  register int64_t x4 asm("x4") = -1;
  register int64_t x5 asm("x5") = 0;
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0 < 0 ? nullptr : reinterpret_cast<uint8_t*>(x0);
}

using Chunk [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = uint8_t;

inline void fill(uint8_t* to, size_t size, uint8_t byte) {
  size_t done = 0;
  for (; done + sizeof(Chunk) <= size; done += sizeof(Chunk)) {
    *reinterpret_cast<Chunk*>(to + done) = Chunk{} + byte;
  }
  for (; done < size; ++done) to[done] = byte;
}

inline void copy(uint8_t* to, const uint8_t* from, size_t size) {
  size_t done = 0;
  for (; done + sizeof(Chunk) <= size; done += sizeof(Chunk)) {
    *reinterpret_cast<Chunk*>(to + done) = *reinterpret_cast<const Chunk*>(from + done);
  }
  for (; done < size; ++done) to[done] = from[done];
}

}  // namespace mvee::heap
