// Calls that create, end, identify and schedule tasks.
#pragma once

#include "syncagents/include/mvee/implicit_input.h"
#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kPid = int32("pid");
inline constexpr Element kResourceLimit{16};
// The flags, exit signal and stack size. The handler compares the pointers that the flags enable.
inline constexpr Element kCloneArguments{64, {data_at(0, 8), data_at(32, 8), data_at(48, 8)}};
// waitid fills only the members up to si_status, and does so even when it fails.
inline constexpr Argument kChildInfo = out("infop", {28}, When::Always);
inline constexpr Element kCapabilityHeader =
    shaped(Shape::CapabilityHeader, sizeof(abi::CapabilityHeader));
inline constexpr Capacity kCapabilitySets{Count::Capabilities, 0};
inline constexpr uint64_t kGroupsMax = 65536;
inline constexpr uint64_t kCpuMaskMax = 8192 / 8;

inline constexpr Call kProcessCalls[] = {
    handler(nr::clone, {kFlags}),
    handler(nr::clone3, {in("cl_args", kCloneArguments), size("size")}),
    handler(nr::fork),
    handler(nr::vfork).blocks(),
    handler(nr::execve, {path(), strings("argv"), strings("envp")}),
    handler(nr::execveat, {directory(), path(), strings("argv"), strings("envp"), kFlags}),
    handler(nr::exit, {int32("status")}),
    handler(nr::exit_group, {int32("status")}),
    leader(nr::wait4, {kPid, out("wstatus", kInt, When::Positive), int32("options"),
                       out("rusage", kResourceUsage, When::Positive)})
        .blocks()
        .input(),
    leader(nr::waitid, {int32("idtype"), int32("id"), kChildInfo, int32("options"),
                        out("rusage", kResourceUsage)})
        .blocks()
        .input(),
    leader(nr::unshare, {int64("flags")}),
    leader(nr::setns, {descriptor(), int32("nstype")}),
    leader(nr::personality, {int32("persona")}).caveat("It applies to the leader alone."),
    leader(nr::pidfd_open, {kPid, int32_up_to("flags", 0xffff)}),
    leader(nr::pidfd_getfd, {descriptor("pidfd"), int32("targetfd"), int32_up_to("flags", 0)}),
    leader(nr::process_mrelease, {descriptor("pidfd"), kFlags}),
    leader(nr::kcmp, {int32("pid1"), int32("pid2"), int32("type"), int32("idx1"), int32("idx2")})
        .when("KCMP_FILE", 2, 0)
        .input(),
    leader(nr::kcmp, {int32("pid1"), int32("pid2"), int32("type"), int32("idx1"), in("slot", {12})})
        .when("KCMP_EPOLL_TFD", 2, 7)
        .input(),
    leader(nr::kcmp, {int32("pid1"), int32("pid2"), int32("type")}).input(),

    handler(nr::set_tid_address, {address("tidptr")}),
    handler(nr::set_robust_list, {address("head"), size("len")}),
    handler(nr::get_robust_list, {kPid, pointer("head_ptr"), pointer("len_ptr")}),
    handler(nr::arch_prctl, {int32("code")}).when("ARCH_GET_CPUID", 0, 0x1011),
    // The second argument is a small number or a pointer to fill, and an Address covers both.
    handler(nr::arch_prctl, {int32("code"), address()}),

    leader(nr::getpid).input(kBase),
    leader(nr::gettid).input(kBase),
    leader(nr::getppid, {out_bytes("data", capacity_in(1), Fill::Whole), size("size"),
                         int32("magic1"), int32("magic2")})
        .when("mvee_replicate", 2, MVEE_REPLICATE_MAGIC_1)
        .also(3, MVEE_REPLICATE_MAGIC_2)
        .input(kBase)
        .caveat("Followers get the leader's bytes uncompared; see implicit-inputs.md."),
    leader(nr::getppid).input(kBase),
    leader(nr::getpgrp).input(kBase),
    leader(nr::getpgid, {kPid}).input(kBase),
    leader(nr::getsid, {kPid}).input(kBase),
    leader(nr::setpgid, {kPid, int32("pgid")}),
    leader(nr::setsid),

    leader(nr::getrlimit, {int32("resource"), out("rlim", kResourceLimit)}).input(kBase),
    handler(nr::setrlimit, {int32("resource"), in("rlim", kResourceLimit)}),
    handler(nr::prlimit64, {kPid, int32("resource"), in("new_limit", kResourceLimit),
                            out("old_limit", kResourceLimit)}),
    leader(nr::getrusage, {int32("who"), out("usage", kResourceUsage)}).input(kBase),
    leader(nr::times, {out("buf", {32})}).input(kBase),
};

inline constexpr Call kCredentialCalls[] = {
    leader(nr::getuid).input(kBase),
    leader(nr::geteuid).input(kBase),
    leader(nr::getgid).input(kBase),
    leader(nr::getegid).input(kBase),
    leader(nr::getresuid, {out("ruid", kInt), out("euid", kInt), out("suid", kInt)}).input(kBase),
    leader(nr::getresgid, {out("rgid", kInt), out("egid", kInt), out("sgid", kInt)}).input(kBase),
    leader(nr::getgroups, {int32("size"), array(out("list", kInt), capacity_in(0), Fill::Result)})
        .input(kBase),
    // The kernel answers an unknown version by writing its own into the header.
    leader(nr::capget, {in_out("hdrp", kCapabilityHeader, When::Always),
                        array(out("datap", {12}), kCapabilitySets)})
        .input(kBase),
    leader_first(nr::capset, {in_out("hdrp", kCapabilityHeader, When::Always),
                              array(in("datap", {12}), kCapabilitySets)}),
    leader_first(nr::setuid, {int32("uid")}),
    leader_first(nr::setgid, {int32("gid")}),
    leader_first(nr::setreuid, {int32("ruid"), int32("euid")}),
    leader_first(nr::setregid, {int32("rgid"), int32("egid")}),
    leader_first(nr::setresuid, {int32("ruid"), int32("euid"), int32("suid")}),
    leader_first(nr::setresgid, {int32("rgid"), int32("egid"), int32("sgid")}),
    leader_first(nr::setfsuid, {int32("fsuid")}),
    leader_first(nr::setfsgid, {int32("fsgid")}),
    leader_first(nr::setgroups, {int32("size"), array(in("list", kInt),
                                                      capacity_in(0).rejected_above(kGroupsMax))}),
};

inline constexpr Call kSchedulingCalls[] = {
    leader(nr::sched_yield).blocks().input(kBase),
    leader(nr::getcpu, {out("cpu", kInt), out("node", kInt)}).input(kBase),
    leader(nr::getpriority, {int32("which"), int32("who")}).input(kBase),
    leader(nr::setpriority, {int32("which"), int32("who"), int32("prio")}),
    leader(nr::ioprio_get, {int32("which"), int32("who")}).input(kBase),
    leader(nr::ioprio_set, {int32("which"), int32("who"), int32("ioprio")}),
    handler(nr::sched_getaffinity, {kPid, int32("cpusetsize"), out_bytes("mask", capacity_in(1))})
        .input(),
    handler(nr::sched_setaffinity,
            {kPid, int32("cpusetsize"), in_bytes("mask", capacity_in(1).clamped_to(kCpuMaskMax))}),
    leader(nr::sched_getparam, {kPid, out("param", kInt)}).input(kBase),
    leader(nr::sched_setparam, {kPid, in("param", kInt)}),
    leader(nr::sched_getscheduler, {kPid}).input(kBase),
    leader(nr::sched_setscheduler, {kPid, int32("policy"), in("param", kInt)}),
    leader(nr::sched_getattr,
           {kPid, out_bytes("attr", capacity_in(2), Fill::Whole), int32("size"), kFlags})
        .input(),
    // The kernel answers a size that it does not know by writing its own.
    handler(nr::sched_setattr,
            {kPid, in_out("attr", shaped(Shape::SelfSized, 4), When::SuccessOrTooSmall), kFlags}),
    leader(nr::sched_get_priority_max, {int32("policy")}).input(kBase),
    leader(nr::sched_get_priority_min, {int32("policy")}).input(kBase),
    leader(nr::sched_rr_get_interval, {kPid, out("tp", kTimespec)}).input(kBase),
};

}  // namespace mvee::syscalls::table
