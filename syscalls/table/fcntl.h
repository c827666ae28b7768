// The commands of fcntl.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Element kProcessLock{32, {data_at(0, 4), data_at(8, 16)}};
// The lock of an open file must have a zero l_pid.
inline constexpr Element kOpenFileLock{32, {data_at(0, 4), data_at(8, 20)}};

constexpr Row fcntl(const char* name, uint32_t command, const Argument& argument = kUnused) {
  return leader(nr::fcntl, {descriptor(), int32("cmd"), argument}).when(name, 1, command);
}

inline constexpr Call kFcntlCalls[] = {
    fcntl("F_DUPFD", 0, int32("lowest")),
    fcntl("F_GETFD", 1).input(kReads),
    fcntl("F_SETFD", 2, kFlags).relaxed(kWrites),
    fcntl("F_GETFL", 3).input(kReads),
    fcntl("F_SETFL", 4, kFlags).relaxed(kWrites),
    fcntl("F_GETLK", 5, in_out("lock", kProcessLock)).input(kReads),
    fcntl("F_SETLK", 6, in("lock", kProcessLock)).relaxed(kWrites),
    fcntl("F_SETLKW", 7, in("lock", kProcessLock)).blocks().relaxed(kWrites),
    fcntl("F_SETOWN", 8, int32("owner")),
    fcntl("F_GETOWN", 9).input(),
    fcntl("F_SETSIG", 10, int32("sig")),
    fcntl("F_GETSIG", 11).input(),
    fcntl("F_SETOWN_EX", 15, in("owner", {8})),
    fcntl("F_GETOWN_EX", 16, out("owner", {8})).input(),
    fcntl("F_GETOWNER_UIDS", 17, out("uids", {8})).input(),
    fcntl("F_OFD_GETLK", 36, in_out("lock", kOpenFileLock)).input(kReads),
    fcntl("F_OFD_SETLK", 37, in("lock", kOpenFileLock)).relaxed(kWrites),
    fcntl("F_OFD_SETLKW", 38, in("lock", kOpenFileLock)).blocks().relaxed(kWrites),
    fcntl("F_SETLEASE", 1024, int32("type")),
    fcntl("F_GETLEASE", 1025).input(),
    fcntl("F_NOTIFY", 1026, int32("events")),
    fcntl("F_DUPFD_QUERY", 1027, int32("other")).input(),
    fcntl("F_CREATED_QUERY", 1028).input(),
    fcntl("F_DUPFD_CLOEXEC", 1030, int32("lowest")),
    fcntl("F_SETPIPE_SZ", 1031, int32("size")),
    fcntl("F_GETPIPE_SZ", 1032).input(kReads),
    fcntl("F_ADD_SEALS", 1033, int32("seals")),
    fcntl("F_GET_SEALS", 1034).input(kReads),
    fcntl("F_GET_RW_HINT", 1035, out("hint", kLong)).input(),
    fcntl("F_SET_RW_HINT", 1036, in("hint", kLong)),
    refused(nr::fcntl, EINVAL, "The command is unknown, so its argument cannot be compared.",
            {descriptor(), int32("cmd")}),
};

}  // namespace mvee::syscalls::table
