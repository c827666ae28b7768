// The number of every system call, on the instruction set that mvee is built for. Unlike the SYS_
// macros, these also name the calls that only the other one has.
#pragma once

#include <cstdint>

#include "syscalls/abi/isa.h"

namespace mvee::syscalls::nr {

// NOLINTBEGIN(readability-identifier-naming,bugprone-branch-clone): these are the kernel's names.
#define MVEE_CALL(name, x86, arm) \
  inline constexpr uint16_t name = abi::kNativeIsa == abi::Isa::X86 ? (x86) : (arm);
#include "syscalls/abi/calls.def"
#undef MVEE_CALL
// NOLINTEND(readability-identifier-naming,bugprone-branch-clone)

}  // namespace mvee::syscalls::nr
