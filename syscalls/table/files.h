// Calls that name a file, or read and change what is known about one.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr uint32_t kOpenCreate = 0100;
inline constexpr uint32_t kOpenTemporary = 020000000;
inline constexpr uint32_t kOpenChanges =
    03 | 01000 | kOpenCreate | kOpenTemporary;   // O_ACCMODE, O_TRUNC
inline constexpr uint32_t kUniqueMountId = 0x1;  // AT_HANDLE_MNT_ID_UNIQUE

inline constexpr Argument kMode = int32("mode");
inline constexpr Argument kStatus = out("statbuf", {abi::kNative.status_size});
inline constexpr Argument kAttributeName = string("name");
inline constexpr Argument kAttributeIn =
    in_bytes("value", capacity_in(3).rejected_above(abi::kAttributeValueMax));
inline constexpr Argument kAttributeOut = out_bytes("value", capacity_in(3));
inline constexpr Element kAttributeArguments =
    shaped(Shape::AttributeValue, sizeof(abi::AttributeValue));
inline constexpr Element kFileHandle = shaped(Shape::FileHandle, sizeof(abi::FileHandleHeader));

inline constexpr Call kFileCalls[] = {
    // The mode is an optional argument, and holds garbage unless a file may be created.
    leader(nr::open, {path(), kFlags}).when("O_RDONLY", 1, 0, kOpenChanges).blocks().input(kFull),
    leader(nr::open, {path(), kFlags})
        .when("existing", 1, 0, kOpenCreate | kOpenTemporary)
        .blocks(),
    leader(nr::open, {path(), kFlags, kMode}).blocks(),
    leader(nr::openat, {directory(), path(), kFlags})
        .when("O_RDONLY", 2, 0, kOpenChanges)
        .blocks()
        .input(kFull),
    leader(nr::openat, {directory(), path(), kFlags})
        .when("existing", 2, 0, kOpenCreate | kOpenTemporary)
        .blocks(),
    leader(nr::openat, {directory(), path(), kFlags, kMode}).blocks(),
    leader(nr::openat2, {directory(), path(), extensible("how", 3), size("size")}).blocks(),
    leader(nr::creat, {path(), kMode}).blocks(),
    leader(nr::name_to_handle_at,
           {directory(), path(), in_out("handle", kFileHandle, When::SuccessOrTooSmall),
            out("mount_id", kLong, When::SuccessOrTooSmall), kFlags})
        .when("AT_HANDLE_MNT_ID_UNIQUE", 4, kUniqueMountId, kUniqueMountId)
        .input(),
    leader(nr::name_to_handle_at,
           {directory(), path(), in_out("handle", kFileHandle, When::SuccessOrTooSmall),
            out("mount_id", kInt, When::SuccessOrTooSmall), kFlags})
        .input(),
    leader(nr::open_by_handle_at, {directory("mount_fd"), in("handle", kFileHandle), kFlags})
        .blocks(),

    leader(nr::stat, {path(), kStatus}).input(kReads),
    leader(nr::lstat, {path(), kStatus}).input(kReads),
    leader(nr::fstat, {descriptor(), kStatus}).input(kReads),
    leader(nr::newfstatat, {directory(), path(), kStatus, kFlags}).input(kReads),
    leader(nr::statx, {directory(), path(), kFlags, int32("mask"), out("statxbuf", {256})})
        .input(kReads),
    leader(nr::statfs, {path(), out("buf", {120})}).input(kReads),
    leader(nr::fstatfs, {descriptor(), out("buf", {120})}).input(kReads),
    leader(nr::ustat, {int32("dev"), out("ubuf", {32})}).input(),
    leader(nr::access, {path(), kMode}).input(kReads),
    leader(nr::faccessat, {directory(), path(), kMode}).input(kReads),
    leader(nr::faccessat2, {directory(), path(), kMode, kFlags}).input(kReads),
    leader(nr::readlink, {path(), out_bytes("buf", capacity_in(2)), int32("bufsiz")}).input(kReads),
    leader(nr::readlinkat, {directory(), path(), out_bytes("buf", capacity_in(3)), int32("bufsiz")})
        .input(kReads),

    leader(nr::getcwd, {out_bytes("buf", capacity_in(1)), size("size")}).input(kBase),
    leader(nr::chdir, {path()}),
    leader(nr::fchdir, {descriptor()}),
    handler(nr::chroot, {path()}),
    leader(nr::umask, {int32("mask")}),

    leader(nr::mkdir, {path(), kMode}),
    leader(nr::mkdirat, {directory(), path(), kMode}),
    leader(nr::mknod, {path(), kMode, int32("dev")}),
    leader(nr::mknodat, {directory(), path(), kMode, int32("dev")}),
    leader(nr::rmdir, {path()}),
    leader(nr::unlink, {path()}),
    leader(nr::unlinkat, {directory(), path(), kFlags}),
    leader(nr::rename, {path("oldpath"), path("newpath")}),
    leader(nr::renameat,
           {directory("olddirfd"), path("oldpath"), directory("newdirfd"), path("newpath")}),
    leader(nr::renameat2, {directory("olddirfd"), path("oldpath"), directory("newdirfd"),
                           path("newpath"), kFlags}),
    leader(nr::link, {path("oldpath"), path("newpath")}),
    leader(nr::linkat, {directory("olddirfd"), path("oldpath"), directory("newdirfd"),
                        path("newpath"), kFlags}),
    leader(nr::symlink, {path("target"), path("linkpath")}),
    leader(nr::symlinkat, {path("target"), directory("newdirfd"), path("linkpath")}),
    leader(nr::truncate, {path(), int64("length")}).blocks(),

    leader(nr::chmod, {path(), kMode}),
    leader(nr::fchmod, {descriptor(), kMode}),
    leader(nr::fchmodat, {directory(), path(), kMode}),
    leader(nr::fchmodat2, {directory(), path(), kMode, kFlags}),
    leader(nr::chown, {path(), int32("owner"), int32("group")}),
    leader(nr::lchown, {path(), int32("owner"), int32("group")}),
    leader(nr::fchown, {descriptor(), int32("owner"), int32("group")}),
    leader(nr::fchownat, {directory(), path(), int32("owner"), int32("group"), kFlags}),
    leader(nr::utime, {path(), in("times", {16})}),
    leader(nr::utimes, {path(), in("times", {32})}),
    leader(nr::futimesat, {directory(), path(), in("times", {32})}),
    leader(nr::utimensat, {directory(), path(), in("times", shaped(Shape::FileTimes, 32)), kFlags}),
    leader(nr::file_getattr, {directory(), path(), out_bytes("attr", capacity_in(3), Fill::Whole),
                              size("size"), kFlags})
        .input(),
    leader(nr::file_setattr, {directory(), path(), extensible("attr", 3), size("size"), kFlags}),

    leader(nr::getxattr, {path(), kAttributeName, kAttributeOut, size("size")}).input(kReads),
    leader(nr::lgetxattr, {path(), kAttributeName, kAttributeOut, size("size")}).input(kReads),
    leader(nr::fgetxattr, {descriptor(), kAttributeName, kAttributeOut, size("size")})
        .input(kReads),
    leader(nr::getxattrat, {directory(), path(), kFlags, kAttributeName,
                            nested("args", Flow::Out, kAttributeArguments, 5), size("size")})
        .input(),
    leader(nr::listxattr, {path(), out_bytes("list", capacity_in(2)), size("size")}).input(kReads),
    leader(nr::llistxattr, {path(), out_bytes("list", capacity_in(2)), size("size")}).input(kReads),
    leader(nr::flistxattr, {descriptor(), out_bytes("list", capacity_in(2)), size("size")})
        .input(kReads),
    leader(nr::listxattrat,
           {directory(), path(), kFlags, out_bytes("list", capacity_in(4)), size("size")})
        .input(),
    leader(nr::setxattr, {path(), kAttributeName, kAttributeIn, size("size"), kFlags}),
    leader(nr::lsetxattr, {path(), kAttributeName, kAttributeIn, size("size"), kFlags}),
    leader(nr::fsetxattr, {descriptor(), kAttributeName, kAttributeIn, size("size"), kFlags}),
    leader(nr::setxattrat, {directory(), path(), kFlags, kAttributeName,
                            nested("args", Flow::In, kAttributeArguments, 5), size("size")}),
    leader(nr::removexattr, {path(), kAttributeName}),
    leader(nr::lremovexattr, {path(), kAttributeName}),
    leader(nr::fremovexattr, {descriptor(), kAttributeName}),
    leader(nr::removexattrat, {directory(), path(), kFlags, kAttributeName}),

    leader(nr::inotify_init),
    leader(nr::inotify_init1, {kFlags}),
    leader(nr::inotify_add_watch, {descriptor(), path(), int32("mask")}),
    leader(nr::inotify_rm_watch, {descriptor(), int32("wd")}),
    leader(nr::fanotify_init, {kFlags, int32("event_f_flags")}),
    leader(nr::fanotify_mark, {descriptor(), kFlags, int64("mask"), directory(), path()}),
};

}  // namespace mvee::syscalls::table
