// Clocks, sleeps and timers.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kClock = int32("clockid");
inline constexpr Argument kTimer = int32("timerid");
inline constexpr Argument kRemaining = out("rem", kTimespec, When::Interrupted);
inline constexpr Element kTimerSetting{32};
inline constexpr Argument kClockTuning = in_out("buf", shaped(Shape::ClockTuning, 208));

inline constexpr Call kClockCalls[] = {
    leader(nr::time, {out("tloc", kLong)}).input(kBase),
    leader(nr::gettimeofday, {out("tv", kTimeval), out("tz", {8})}).input(kBase),
    leader(nr::clock_gettime, {kClock, out("tp", kTimespec)}).input(kBase),
    leader(nr::clock_getres, {kClock, out("res", kTimespec)}).input(kBase),
    leader(nr::settimeofday, {in("tv", kTimeval), in("tz", {8})}),
    leader(nr::clock_settime, {kClock, in("tp", kTimespec)}),
    leader(nr::adjtimex, {kClockTuning}),
    leader(nr::clock_adjtime, {kClock, kClockTuning}),

    leader(nr::nanosleep, {in("req", kTimespec), kRemaining}).blocks().input(kBase),
    leader(nr::clock_nanosleep, {kClock, kFlags, in("request", kTimespec)})
        .when("TIMER_ABSTIME", 1, 1, 1)
        .blocks()
        .input(kBase),
    leader(nr::clock_nanosleep, {kClock, kFlags, in("request", kTimespec), kRemaining})
        .blocks()
        .input(kBase),

    leader(nr::alarm, {int32("seconds")}),
    leader(nr::getitimer, {int32("which"), out("curr_value", kTimerSetting)}).input(kBase),
    leader(nr::setitimer,
           {int32("which"), in("new_value", kTimerSetting), out("old_value", kTimerSetting)}),
    leader(nr::timer_create,
           {kClock, in("sevp", shaped(Shape::SignalEvent, sizeof(abi::SignalEvent))),
            out("timerid", kInt)}),
    leader(nr::timer_settime,
           {kTimer, kFlags, in("new_value", kTimerSetting), out("old_value", kTimerSetting)}),
    leader(nr::timer_gettime, {kTimer, out("curr_value", kTimerSetting)}).input(kBase),
    leader(nr::timer_getoverrun, {kTimer}).input(kBase),
    leader(nr::timer_delete, {kTimer}),
    leader(nr::timerfd_create, {kClock, kFlags}),
    leader(nr::timerfd_settime,
           {descriptor(), kFlags, in("new_value", kTimerSetting), out("old_value", kTimerSetting)})
        .relaxed(kWrites),
    leader(nr::timerfd_gettime, {descriptor(), out("curr_value", kTimerSetting)}).input(kReads),
};

}  // namespace mvee::syscalls::table
