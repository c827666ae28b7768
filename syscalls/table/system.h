// Calls that ask about, or administer, the whole machine.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

constexpr Argument host_name() { return in_bytes("name", capacity_in(1).rejected_above(64)); }

inline constexpr Call kSystemCalls[] = {
    leader(nr::uname, {out("buf", {390})}).input(kBase),
    leader(nr::sysinfo, {out("info", {112})}).input(kBase),
    leader(nr::getrandom, {out_bytes("buf", capacity_in(1)), size("buflen"), kFlags}).input(kBase),
    leader(nr::sethostname, {host_name(), int32("len")}),
    leader(nr::setdomainname, {host_name(), int32("len")}),
};

}  // namespace mvee::syscalls::table
