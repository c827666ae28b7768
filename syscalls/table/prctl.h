// The options of prctl, and seccomp, which began as one of them.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

// prctl is variadic. An option that ignores a register finds garbage there, and one that insists
// on zero acts on it, so each row lists exactly those that the kernel looks at.
using PrctlArguments = std::array<Argument, 4>;
inline constexpr PrctlArguments kFourWords{int64("arg2"), int64("arg3"), int64("arg4"),
                                           int64("arg5")};

constexpr Row prctl(const char* name, uint32_t option, const PrctlArguments& arguments = {},
                    Runs runs_in = Runs::Leader) {
  return Row(nr::prctl, runs_in,
             {int32("option"), arguments[0], arguments[1], arguments[2], arguments[3]})
      .when(name, 0, option);
}
constexpr Row refused_prctl(const char* name, uint32_t option, const char* reason) {
  return prctl(name, option, {}, Runs::Nowhere).fails_with(EINVAL).caveat(reason);
}

inline constexpr Argument kSeccompFilter =
    nested("filter", Flow::In, shaped(Shape::FilterProgram, sizeof(abi::FilterProgram)));
inline constexpr const char* kStoredFilter =
    "The monitor evaluates the filter instead of installing it. There is no listener.";

inline constexpr Call kPrctlCalls[] = {
    handler(nr::seccomp, {int32("operation"), kFlags, kSeccompFilter})
        .when("SECCOMP_SET_MODE_FILTER", 0, 1)
        .caveat(kStoredFilter),
    leader(nr::seccomp, {int32("operation"), kFlags, in("action", kInt)})
        .when("SECCOMP_GET_ACTION_AVAIL", 0, 2)
        .input(),
    handler(nr::seccomp, {int32("operation"), kFlags, pointer("args")}),

    prctl("PR_SET_PDEATHSIG", 1, {int64("sig")}),
    prctl("PR_GET_PDEATHSIG", 2, {out("sig", kInt)}).input(),
    prctl("PR_GET_DUMPABLE", 3, {}, Runs::Handler),
    prctl("PR_SET_DUMPABLE", 4, {int64("dumpable")}, Runs::Handler),
    prctl("PR_GET_KEEPCAPS", 7).input(),
    prctl("PR_SET_KEEPCAPS", 8, {int64("keep")}, Runs::LeaderFirst),
    prctl("PR_GET_TIMING", 13).input(),
    prctl("PR_SET_TIMING", 14, {int64("mode")}),
    prctl("PR_SET_NAME", 15, {string("name", 15)}, Runs::LeaderFirst),
    prctl("PR_GET_NAME", 16, {out("name", {16})}).input(),
    prctl("PR_GET_SECCOMP", 21, {}, Runs::Handler),
    prctl("PR_CAPBSET_READ", 23, {int64("cap")}).input(),
    prctl("PR_CAPBSET_DROP", 24, {int64("cap")}, Runs::LeaderFirst),
    prctl("PR_GET_TSC", 25, {out("mode", kInt)}, Runs::Handler),
    prctl("PR_SET_TSC", 26, {int32("mode")}, Runs::Handler),
    prctl("PR_GET_SECUREBITS", 27).input(),
    prctl("PR_SET_SECUREBITS", 28, {int64("bits")}, Runs::LeaderFirst),
    prctl("PR_SET_TIMERSLACK", 29, {int64("slack")}),
    prctl("PR_GET_TIMERSLACK", 30).input(),
    prctl("PR_TASK_PERF_EVENTS_DISABLE", 31),
    prctl("PR_TASK_PERF_EVENTS_ENABLE", 32),
    prctl("PR_MCE_KILL", 33, kFourWords),
    prctl("PR_MCE_KILL_GET", 34, kFourWords).input(),
    prctl("PR_SET_CHILD_SUBREAPER", 36, {int64("set")}),
    prctl("PR_GET_CHILD_SUBREAPER", 37, {out("set", kInt)}).input(),
    prctl("PR_SET_NO_NEW_PRIVS", 38, kFourWords),
    prctl("PR_GET_NO_NEW_PRIVS", 39, kFourWords).input(),
    prctl("PR_SET_THP_DISABLE", 41, kFourWords, Runs::LeaderFirst),
    prctl("PR_GET_THP_DISABLE", 42, kFourWords).input(),
    prctl("PR_CAP_AMBIENT", 47, kFourWords, Runs::LeaderFirst),
    prctl("PR_GET_SPECULATION_CTRL", 52, kFourWords).input(),
    prctl("PR_SET_SPECULATION_CTRL", 53, kFourWords, Runs::LeaderFirst),
    prctl("PR_SET_IO_FLUSHER", 57, kFourWords),
    prctl("PR_GET_IO_FLUSHER", 58, kFourWords).input(),
    prctl("PR_GET_MDWE", 66, kFourWords).input(),
    prctl("PR_SET_PTRACER", 0x59616d61, {int64("pid")}),
    prctl("PR_SET_VMA", 0x53564d41, {int64("attr"), address(), size("size"), string("name")},
          Runs::Everywhere),
    prctl("PR_SET_SECCOMP", 22, {int64("mode"), kSeccompFilter}, Runs::Handler)
        .also(1, 2)
        .caveat(kStoredFilter),
    prctl("PR_SET_SECCOMP", 22, {int64("mode")}, Runs::Handler),
    refused_prctl("PR_SET_MM", 35, "The loader owns the bounds of the address space."),
    refused_prctl("PR_GET_TID_ADDRESS", 40, "It would give every variant the leader's address."),
    refused_prctl("PR_SET_SYSCALL_USER_DISPATCH", 59,
                  "Calls would be diverted before the monitor sees them."),
    refused_prctl("PR_SET_MDWE", 65, "The monitor must be able to map code."),
    refused_prctl("PR_GET_AUXV", 0x41555856, "It would give every variant the leader's addresses."),
    refused(nr::prctl, EINVAL, "The option is unknown, so its arguments cannot be compared.",
            {int32("option")}),
};

}  // namespace mvee::syscalls::table
