// The seccomp filter of one variant. It sends every call to GHUMVEE, except those that IP-MON makes
// from its own two `syscall` instructions, with the key, and with a number that the level allows.
// Filters survive exec and only add up, so this one serves for the whole run.
#pragma once

#include <linux/filter.h>

#include <vector>

#include "loader/stub/stub.h"
#include "syscalls/table/row.h"

namespace mvee {

std::vector<sock_filter> make_filter(syscalls::Level level, bool is_leader,
                                     const loader::Runtime& runtime, uint32_t key,
                                     bool has_agents = false);

}  // namespace mvee
