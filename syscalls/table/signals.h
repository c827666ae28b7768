// Calls that send, mask and wait for signals.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kSignal = int32_up_to("sig", 64);
inline constexpr Argument kSetSize = size("sigsetsize");
inline constexpr Element kSignalAction =
    abi::kNative.needs_restorer
        ? Element{32, {address_at(0), data_at(8, 8), address_at(16), data_at(24, 8)}}
        : shaped(Shape::SignalAction, sizeof(abi::SignalAction));
// The kernel passes on the first 48 bytes, of which si_value is the sender's own business.
inline constexpr Argument kQueuedInfo =
    in("info", {48, {data_at(0, 12), data_at(16, 8), cookie_at(24), data_at(32, 16)}});

inline constexpr Call kSignalCalls[] = {
    handler(nr::rt_sigaction, {kSignal, in("act", kSignalAction), pointer("oldact"), kSetSize}),
    handler(nr::rt_sigprocmask,
            {int32("how"), in("set", kSignalSet), out("oldset", kSignalSet), kSetSize}),
    handler(nr::rt_sigreturn),
    handler(nr::rt_sigtimedwait, {in("set", kSignalSet), out("info", kSignalInfo, When::Positive),
                                  in("timeout", kTimespec), kSetSize})
        .blocks()
        .input(),
    everywhere(nr::sigaltstack,
               {in("ss", shaped(Shape::SignalStack, sizeof(abi::SignalStack))), pointer("old_ss")}),
    leader(nr::rt_sigpending, {out_bytes("set", capacity_in(1), Fill::Whole), kSetSize}).input(),
    leader(nr::rt_sigsuspend, {signal_mask(1), kSetSize}).blocks().input(),
    leader(nr::pause).blocks().input(),
    leader(nr::restart_syscall).blocks().input(),
    leader(nr::signalfd, {descriptor(), in("mask", kSignalSet), kSetSize}),
    leader(nr::signalfd4, {descriptor(), in("mask", kSignalSet), kSetSize, kFlags}),

    // PostgreSQL wakes its processes with this signal, which does nothing unless it is handled.
    leader(nr::kill, {int32("pid"), kSignal}).when("SIGURG", 1, 23).relaxed(kFull),
    leader(nr::kill, {int32("pid"), kSignal}),
    leader(nr::tkill, {int32("tid"), kSignal}),
    leader(nr::tgkill, {int32("tgid"), int32("tid"), kSignal}),
    leader(nr::rt_sigqueueinfo, {int32("tgid"), kSignal, kQueuedInfo}),
    leader(nr::rt_tgsigqueueinfo, {int32("tgid"), int32("tid"), kSignal, kQueuedInfo}),
    leader(nr::pidfd_send_signal, {descriptor("pidfd"), kSignal, kQueuedInfo, kFlags}),
};

}  // namespace mvee::syscalls::table
