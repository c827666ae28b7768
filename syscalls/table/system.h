// Calls that ask about, or administer, the whole machine.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kHostName = in_bytes("name", capacity_in(1).rejected_above(64));
inline constexpr uint32_t kRebootWithCommand = 0xa1b2c3d4;

constexpr Row read_kernel_log(const char* name, uint32_t action) {
  return leader(nr::syslog, {int32("type"), out_bytes("bufp", capacity_in(2)), int32("len")})
      .when(name, 0, action);
}

inline constexpr Call kSystemCalls[] = {
    leader(nr::uname, {out("buf", {390})}).input(kBase),
    leader(nr::sysinfo, {out("info", {112})}).input(kBase),
    leader(nr::getrandom, {out_bytes("buf", capacity_in(1)), size("buflen"), kFlags}).input(kBase),
    leader(nr::sethostname, {kHostName, int32("len")}),
    leader(nr::setdomainname, {kHostName, int32("len")}),
    read_kernel_log("SYSLOG_ACTION_READ", 2).blocks(),
    read_kernel_log("SYSLOG_ACTION_READ_ALL", 3).input(),
    read_kernel_log("SYSLOG_ACTION_READ_CLEAR", 4),
    leader(nr::syslog, {int32("type"), kUnused, int32("len")}),
    leader(nr::sysfs, {int32("option"), string("fsname")}).when("1", 0, 1).input(),
    handler(nr::sysfs, {int32("option"), int32("fs_index"), pointer("buf")}).when("2", 0, 2),
    leader(nr::sysfs, {int32("option")}).input(),
    leader(nr::acct, {path()}),
    leader(nr::swapon, {path(), kFlags}),
    leader(nr::swapoff, {path()}),
    leader(nr::vhangup),
    leader(nr::delete_module, {string("name"), kFlags}),
    leader(nr::reboot, {int32("magic"), int32("magic2"), int32("cmd"), string("arg", 255)})
        .when("LINUX_REBOOT_CMD_RESTART2", 2, kRebootWithCommand),
    leader(nr::reboot, {int32("magic"), int32("magic2"), int32("cmd")}),
    leader(nr::listns,
           {in("req", shaped(Shape::SelfSized, 4)),
            array(out("ns_ids", kLong), capacity_in(2), Fill::Result), size("nr_ns_ids"), kFlags})
        .input(),
};

}  // namespace mvee::syscalls::table
