// The two instruction sets, and where their kernel interfaces differ in more than call numbers.
#pragma once

#include <cstdint>

namespace mvee::syscalls::abi {

enum class Isa : uint8_t { X86, Arm };  // both with 64 bits

#ifdef __aarch64__
inline constexpr Isa kNativeIsa = Isa::Arm;
#else
inline constexpr Isa kNativeIsa = Isa::X86;
#endif

struct Interface {
  const char* name;
  uint16_t elf_machine;
  uint32_t audit_arch;
  uint64_t user_space_end;
  uint16_t status_size;  // of struct stat
  uint16_t semaphore_status_size;
  uint16_t epoll_event_size;  // its data comes last
  uint8_t clone_child_tid;    // positions among clone's arguments
  uint8_t clone_tls;
  uint32_t map_low;     // MAP_32BIT
  bool needs_restorer;  // otherwise a signal handler returns to the kernel's vDSO
};

inline constexpr Interface kX86{.name = "x86-64",
                                .elf_machine = 62,
                                .audit_arch = 0xc000003e,
                                .user_space_end = uint64_t{1} << 47,
                                .status_size = 144,
                                .semaphore_status_size = 104,
                                .epoll_event_size = 12,
                                .clone_child_tid = 3,
                                .clone_tls = 4,
                                .map_low = 0x40,
                                .needs_restorer = true};

inline constexpr Interface kArm{.name = "arm64",
                                .elf_machine = 183,
                                .audit_arch = 0xc00000b7,
                                .user_space_end = uint64_t{1} << 48,
                                .status_size = 128,
                                .semaphore_status_size = 88,
                                .epoll_event_size = 16,
                                .clone_child_tid = 4,
                                .clone_tls = 3,
                                .map_low = 0,
                                .needs_restorer = false};

constexpr const Interface& interface_of(Isa isa) { return isa == Isa::X86 ? kX86 : kArm; }

inline constexpr Interface kNative = interface_of(kNativeIsa);

// See calls.def.
inline constexpr uint16_t kFirstStandIn = 300;
inline constexpr uint16_t kStandInsEnd = 400;

constexpr bool is_stand_in(Isa isa, uint64_t number) {
  return isa == Isa::Arm && number >= kFirstStandIn && number < kStandInsEnd;
}

}  // namespace mvee::syscalls::abi
