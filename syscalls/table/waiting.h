// Calls that wait for descriptors or for a word in memory.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

// The default of fs.nr_open, above which no RLIMIT_NOFILE can be set and poll fails.
inline constexpr uint64_t kPollEntriesMax = 1 << 20;
inline constexpr Argument kPollEntries = array(
    in_out("fds", shaped(Shape::PollEntry, sizeof(abi::PollEntry)), When::SuccessOrInterrupted),
    capacity_in(1).rejected_above(kPollEntriesMax));
inline constexpr Argument kEpollEvents = counted("events", Kind::EpollEvents, Flow::Out, 2);

constexpr Argument descriptor_set(const char* name) {
  return array(in_out(name, kLong), {Count::Bits, 0, INT32_MAX});
}

// The kernel writes back the time that is left, even when the call fails.
inline constexpr Argument kCountdown = in_out("timeout", kTimespec, When::Always);

inline constexpr Call kPollingCalls[] = {
    // IP-MON does not look at the descriptors in a set, so these count as socket calls.
    leader(nr::poll, {kPollEntries, int32("nfds"), int32("timeout")}).blocks().input(kSocketReads),
    leader(nr::ppoll, {kPollEntries, int32("nfds"), kCountdown, signal_mask(4), size("sigsetsize")})
        .blocks()
        .input(kSocketReads),
    leader(nr::select, {int32("nfds"), descriptor_set("readfds"), descriptor_set("writefds"),
                        descriptor_set("exceptfds"), kCountdown})
        .blocks()
        .input(kSocketReads),
    leader(nr::pselect6,
           {int32("nfds"), descriptor_set("readfds"), descriptor_set("writefds"),
            descriptor_set("exceptfds"), kCountdown, Argument{"sigmask", Kind::SignalMaskPair}})
        .blocks()
        .input(kSocketReads)
        .key_in(0),

    leader(nr::epoll_create, {int32("size")}),
    leader(nr::epoll_create1, {kFlags}),
    // It only says which input the program wants, and its data never reaches the kernel.
    leader(nr::epoll_ctl, {descriptor("epfd"), int32("op"), descriptor()})
        .when("EPOLL_CTL_DEL", 1, 2)
        .input(kSocketWrites),
    leader(nr::epoll_ctl,
           {descriptor("epfd"), int32("op"), descriptor(), Argument{"event", Kind::EpollEvent}})
        .input(kSocketWrites),
    leader(nr::epoll_wait, {descriptor("epfd"), kEpollEvents, int32("maxevents"), int32("timeout")})
        .blocks()
        .input(kSocketReads),
    leader(nr::epoll_pwait, {descriptor("epfd"), kEpollEvents, int32("maxevents"), int32("timeout"),
                             signal_mask(5), size("sigsetsize")})
        .blocks()
        .input(kSocketReads)
        .key_in(2),
    leader(nr::epoll_pwait2, {descriptor("epfd"), kEpollEvents, int32("maxevents"),
                              in("timeout", kTimespec), signal_mask(5), size("sigsetsize")})
        .blocks()
        .input(kSocketReads)
        .key_in(2),
};

inline constexpr uint32_t kFutexPrivate = 128;
inline constexpr uint32_t kFutexRealTime = 256;
inline constexpr Argument kTimeout = in("timeout", kTimespec);
inline constexpr Argument kFutexValue = int32("val");
inline constexpr Element kFutexWaiter{24, {data_at(0, 8), address_at(8), data_at(16, 8)}};

// `arguments` are those after the operation. The futex word itself is not compared: only the
// leader's decides anything, and it never leaves the process.
constexpr Row futex(const char* name, uint32_t command, const std::array<Argument, 4>& arguments,
                    Runs runs_in = Runs::Leader) {
  return Row(nr::futex, runs_in,
             {address("uaddr"), int32("op"), arguments[0], arguments[1], arguments[2],
              arguments[3]})
      .when(name, 1, command, ~(kFutexPrivate | kFutexRealTime));
}
// Waking is an outside effect only if another process can be waiting.
constexpr Row private_futex(const char* name, uint32_t command,
                            const std::array<Argument, 4>& arguments) {
  return futex(name, command, arguments)
      .when(name, 1, command | kFutexPrivate, ~kFutexRealTime)
      .input(kReads);
}

inline constexpr Call kFutexCalls[] = {
    futex("FUTEX_WAIT", 0, {kFutexValue, kTimeout}).blocks().input(kReads),
    futex("FUTEX_WAIT_BITSET", 9, {kFutexValue, kTimeout, kUnused, int32("bitset")})
        .blocks()
        .input(kReads),
    private_futex("FUTEX_WAKE_PRIVATE", 1, {kFutexValue}),
    private_futex("FUTEX_WAKE_BITSET_PRIVATE", 10,
                  {kFutexValue, kUnused, kUnused, int32("bitset")}),
    futex("FUTEX_WAKE", 1, {kFutexValue}).relaxed(kWrites),
    futex("FUTEX_WAKE_BITSET", 10, {kFutexValue, kUnused, kUnused, int32("bitset")})
        .relaxed(kWrites),
    futex("FUTEX_REQUEUE", 3, {kFutexValue, int32("val2"), address("uaddr2")}).relaxed(kWrites),
    futex("FUTEX_CMP_REQUEUE", 4, {kFutexValue, int32("val2"), address("uaddr2"), int32("val3")})
        .relaxed(kWrites),
    // With these the kernel stores into the leader's futex word, which the followers must see too.
    futex("FUTEX_WAKE_OP", 5, {kFutexValue, int32("val2"), address("uaddr2"), int32("val3")},
          Runs::Handler),
    futex("FUTEX_LOCK_PI", 6, {kUnused, kTimeout}, Runs::Handler).blocks(),
    futex("FUTEX_UNLOCK_PI", 7, {}, Runs::Handler),
    futex("FUTEX_TRYLOCK_PI", 8, {}, Runs::Handler),
    futex("FUTEX_WAIT_REQUEUE_PI", 11, {kFutexValue, kTimeout, address("uaddr2")}, Runs::Handler)
        .blocks(),
    futex("FUTEX_CMP_REQUEUE_PI", 12,
          {kFutexValue, int32("val2"), address("uaddr2"), int32("val3")}, Runs::Handler),
    futex("FUTEX_LOCK_PI2", 13, {kUnused, kTimeout}, Runs::Handler).blocks(),
    refused(nr::futex, ENOSYS, "The operation is unknown, so its arguments cannot be compared.",
            {kUnused, int32("op")}),

    leader(nr::futex_waitv, {array(in("waiters", kFutexWaiter), capacity_in(1).rejected_above(128)),
                             int32("nr_futexes"), kFlags, kTimeout, int32("clockid")})
        .blocks()
        .input(kReads),
    leader(nr::futex_wait,
           {address("uaddr"), int64("val"), int64("mask"), kFlags, kTimeout, int32("clockid")})
        .blocks()
        .input(kReads),
    leader(nr::futex_wake, {address("uaddr"), int64("mask"), int32("nr"), kFlags}).relaxed(kWrites),
    leader(
        nr::futex_requeue,
        {in("waiters",
            {48, {data_at(0, 8), address_at(8), data_at(16, 16), address_at(32), data_at(40, 8)}}),
         kFlags, int32("nr_wake"), int32("nr_requeue")})
        .relaxed(kWrites),
};

}  // namespace mvee::syscalls::table
