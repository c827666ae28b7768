// Finds a call's row at run time.
#pragma once

#include <cstdint>
#include <span>

#include "syscalls/table/row.h"

namespace mvee::syscalls {

// The first row of `number` that matches the arguments; null if the number has none.
const Call* find_call(uint64_t number, const Arguments& values);

// Sorted by number. The rows of one number are in the order in which they are tried.
std::span<const Call> all_calls();

}  // namespace mvee::syscalls
