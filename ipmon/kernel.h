// IP-MON's only ways to reach the kernel and the program's memory.
#pragma once

#include <sys/syscall.h>

#include <cstdint>
#include <ctime>

#include "ipmon/thread_block.h"

extern "C" {
int64_t ipmon_program_call(uint64_t number, const uint64_t* args);
int64_t ipmon_own_call(uint64_t number, const uint64_t* args);
int64_t ipmon_copy(void* to, const void* from, uint64_t size);
int64_t ipmon_compare(const void* a, const void* b, uint64_t size);
int64_t ipmon_string_length(const void* text, uint64_t limit);
}

namespace mvee::ipmon {

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

// The key goes into the last argument, except in mmap, where it goes above the descriptor.
inline int64_t own_call(const ThreadBlock& thread, uint64_t number, syscalls::Arguments args = {}) {
  uint64_t& keyed = args[number == SYS_mmap ? 4 : 5];
  keyed = static_cast<uint32_t>(keyed) | thread.key;
  return ipmon_own_call(number, args.data());
}

inline void ring_doorbell(uint64_t reason = 0) {
  ipmon_own_call(kDoorbell, syscalls::Arguments{reason}.data());
}

inline uint64_t now(const ThreadBlock& thread, clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  own_call(thread, SYS_clock_gettime, {static_cast<uint64_t>(clock), address_of(&time)});
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

struct ProgramMemory {
  static bool read(uint64_t address, void* out, size_t size) {
    return ipmon_copy(out, pointer_to(address), size) == 0;
  }
  static bool write(uint64_t address, const void* from, size_t size) {
    return ipmon_copy(pointer_to(address), from, size) == 0;
  }
  static bool move(uint64_t to, uint64_t from, uint64_t size) {
    return read(from, pointer_to(to), size);
  }
  static int64_t string_length(uint64_t address, size_t limit) {
    return ipmon_string_length(pointer_to(address), limit);
  }
};

}  // namespace mvee::ipmon
