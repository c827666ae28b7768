// The heap's instructions on x86-64.
#pragma once

#include <emmintrin.h>

#include <cstddef>
#include <cstdint>

#include "loader/heap/contract.h"

namespace mvee::heap {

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

}  // namespace mvee::heap
