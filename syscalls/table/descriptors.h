// Calls that move data through a descriptor, or manage descriptors.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

// On a 64-bit kernel, the first of the two registers holds the whole offset.
inline constexpr Argument kOffset = int64("offset");

inline constexpr Call kDescriptorCalls[] = {
    leader(nr::read, {descriptor(), out_bytes("buf", capacity_in(2)), size("count")})
        .blocks()
        .input(kReads),
    leader(nr::pread64, {descriptor(), out_bytes("buf", capacity_in(2)), size("count"), kOffset})
        .blocks()
        .input(kReads),
    leader(nr::readv, {descriptor(), io_vector(Flow::Out, 2), int32("iovcnt")})
        .blocks()
        .input(kReads),
    leader(nr::preadv, {descriptor(), io_vector(Flow::Out, 2), int32("iovcnt"), kOffset})
        .blocks()
        .input(kReads),
    leader(nr::preadv2,
           {descriptor(), io_vector(Flow::Out, 2), int32("iovcnt"), kOffset, kUnused, kFlags})
        .blocks()
        .input(kReads),
    leader(nr::write, {descriptor(), in_bytes("buf", capacity_in(2)), size("count")})
        .blocks()
        .relaxed(kWrites),
    leader(nr::pwrite64, {descriptor(), in_bytes("buf", capacity_in(2)), size("count"), kOffset})
        .blocks()
        .relaxed(kWrites),
    leader(nr::writev, {descriptor(), io_vector(Flow::In, 2), int32("iovcnt")})
        .blocks()
        .relaxed(kWrites),
    leader(nr::pwritev, {descriptor(), io_vector(Flow::In, 2), int32("iovcnt"), kOffset})
        .blocks()
        .relaxed(kWrites),
    leader(nr::pwritev2,
           {descriptor(), io_vector(Flow::In, 2), int32("iovcnt"), kOffset, kUnused, kFlags})
        .blocks()
        .relaxed(kWrites),
    leader(nr::lseek, {descriptor(), kOffset, int32("whence")}).relaxed(kReads),
    leader(nr::getdents, {descriptor(), out_bytes("dirp", capacity_in(2)), int32("count")})
        .input(kReads),
    leader(nr::getdents64, {descriptor(), out_bytes("dirp", capacity_in(2)), int32("count")})
        .input(kReads),

    leader(nr::sendfile,
           {descriptor("out_fd"), descriptor("in_fd"), in_out("offset", kLong), size("count")})
        .blocks()
        .relaxed(kWrites),
    leader(nr::copy_file_range, {descriptor("fd_in"), in_out("off_in", kLong), descriptor("fd_out"),
                                 in_out("off_out", kLong), size("len"), kFlags})
        .relaxed(kWrites),
    leader(nr::splice, {descriptor("fd_in"), in_out("off_in", kLong), descriptor("fd_out"),
                        in_out("off_out", kLong), size("len"), kFlags})
        .blocks()
        .relaxed(kWrites),
    leader(nr::tee, {descriptor("fd_in"), descriptor("fd_out"), size("len"), kFlags})
        .blocks()
        .relaxed(kWrites),

    leader(nr::sync).blocks().relaxed(kWrites),
    leader(nr::syncfs, {descriptor()}).blocks().relaxed(kWrites),
    leader(nr::fsync, {descriptor()}).blocks().relaxed(kWrites),
    leader(nr::fdatasync, {descriptor()}).blocks().relaxed(kWrites),
    leader(nr::sync_file_range, {descriptor(), kOffset, int64("nbytes"), kFlags})
        .blocks()
        .relaxed(kWrites),
    leader(nr::fadvise64, {descriptor(), kOffset, size("len"), int32("advice")}).relaxed(kReads),
    leader(nr::readahead, {descriptor(), kOffset, size("count")}).input(kReads),
    leader(nr::cachestat, {descriptor(), in("range", {16}), out("cstat", {40}), kFlags})
        .input(kReads),
    leader(nr::ftruncate, {descriptor(), int64("length")}),
    leader(nr::fallocate, {descriptor(), int32("mode"), kOffset, int64("len")}),
    leader(nr::flock, {descriptor(), int32("operation")}).blocks(),

    leader(nr::close, {closed("fd")}).relaxed(kFull),
    handler(nr::close_range, {int32("first"), int32("last"), kFlags}),
    leader(nr::dup, {descriptor("oldfd")}),
    leader(nr::dup2, {descriptor("oldfd"), closed("newfd")}),
    leader(nr::dup3, {descriptor("oldfd"), closed("newfd"), kFlags}),
    leader(nr::pipe, {out("pipefd", {8})}),
    leader(nr::pipe2, {out("pipefd", {8}), kFlags}),
    leader(nr::memfd_create, {string("name"), kFlags}),
    leader(nr::eventfd, {int32("initval")}),
    leader(nr::eventfd2, {int32("initval"), kFlags}),
};

}  // namespace mvee::syscalls::table
