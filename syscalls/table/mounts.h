// Calls that mount file systems, and that manage their quotas.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kMountRequest = in("req", shaped(Shape::SelfSized, 4));

constexpr Row configure(const char* name, uint32_t command, const Argument& value) {
  return leader(nr::fsconfig, {descriptor(), int32("cmd"), string("key"), value, int32("aux")})
      .when(name, 1, command);
}

// The low byte of the command is the type of quota. The two calls differ in their first arguments.
constexpr Row quota(uint16_t number, const char* name, uint32_t command, const Argument& data) {
  constexpr uint32_t kCommandBits = ~0xffU;
  if (number == nr::quotactl) {
    return leader(number, {int32("cmd"), path("special"), int32("id"), data})
        .when(name, 0, command << 8, kCommandBits);
  }
  return leader(number, {descriptor(), int32("cmd"), int32("id"), data})
      .when(name, 1, command << 8, kCommandBits);
}

template <uint16_t Number>
inline constexpr Call kQuotaCalls[] = {
    quota(Number, "Q_SYNC", 0x800001, kUnused),
    quota(Number, "Q_QUOTAON", 0x800002, Number == nr::quotactl ? path("addr") : kUnused),
    quota(Number, "Q_QUOTAOFF", 0x800003, kUnused),
    quota(Number, "Q_GETFMT", 0x800004, out("addr", kInt)).input(),
    quota(Number, "Q_GETINFO", 0x800005, out("addr", {24})).input(),
    quota(Number, "Q_SETINFO", 0x800006, in("addr", {24})),
    quota(Number, "Q_GETQUOTA", 0x800007, out("addr", {72})).input(),
    quota(Number, "Q_SETQUOTA", 0x800008, in("addr", {72, {data_at(0, 68)}})),
    quota(Number, "Q_GETNEXTQUOTA", 0x800009, out("addr", {72})).input(),
    refused(Number, EINVAL, "The commands of XFS have no rows."),
};

inline constexpr Call kMountCalls[] = {
    leader(nr::mount, {path("source"), path("target"), string("filesystemtype"),
                       int64("mountflags"), string("data")})
        .blocks()
        .caveat("The options are compared as text, which those of old NFS clients are not."),
    leader(nr::umount2, {path("target"), kFlags}).blocks(),
    leader(nr::pivot_root, {path("new_root"), path("put_old")}),
    leader(nr::open_tree, {directory(), path(), kFlags}),
    leader(nr::open_tree_attr, {directory(), path(), kFlags, extensible("attr", 4), size("size")}),
    leader(nr::move_mount, {directory("from_dirfd"), path("from_path"), directory("to_dirfd"),
                            path("to_path"), kFlags}),
    leader(nr::mount_setattr, {directory(), path(), kFlags, extensible("attr", 4), size("size")}),
    leader(nr::fsopen, {string("fsname"), kFlags}),
    leader(nr::fspick, {directory(), path(), kFlags}),
    leader(nr::fsmount, {descriptor(), kFlags, int32("attr_flags")}),
    configure("FSCONFIG_SET_STRING", 1, string("value")),
    configure("FSCONFIG_SET_BINARY", 2, in_bytes("value", capacity_in(4).rejected_above(1 << 20))),
    configure("FSCONFIG_SET_PATH", 3, path("value")),
    configure("FSCONFIG_SET_PATH_EMPTY", 4, path("value")),
    leader(nr::fsconfig,
           {descriptor(), int32("cmd"), string("key"), pointer("value"), int32("aux")})
        .blocks(),
    leader(nr::statmount,
           {kMountRequest, array(out("buf", shaped(Shape::SelfSized, 1)), capacity_in(2)),
            size("bufsize"), kFlags})
        .input(),
    leader(nr::listmount,
           {kMountRequest, array(out("mnt_ids", kLong), capacity_in(2), Fill::Result),
            size("nr_mnt_ids"), kFlags})
        .input(),
};

}  // namespace mvee::syscalls::table
