// The requests of ioctl for sockets and network interfaces.
#pragma once

#include "syscalls/table/builder.h"
#include "syscalls/table/ioctl.h"

namespace mvee::syscalls::table {

// An ifreq is a name and a union. The kernel cuts the name off after 15 characters.
inline constexpr uint16_t kInterfaceRequestSize = 40;
inline constexpr Field kInterfaceName = text_at(0, 15);
inline constexpr Field kInterfaceInt = data_at(16, 4);
inline constexpr Argument kInterfaceQuery =
    in_out("ifr", {kInterfaceRequestSize, {kInterfaceName}});
inline constexpr Argument kAddressQuery =
    in_out("ifr", shaped(Shape::InterfaceAddress, kInterfaceRequestSize));

constexpr Argument interface_setting(Field first, Field second = {}) {
  return in("ifr", {kInterfaceRequestSize, {kInterfaceName, first, second}});
}
// The family and the address of a sockaddr_in, without its port.
inline constexpr Argument kAddressSetting = interface_setting(data_at(16, 2), data_at(20, 4));
// An arpreq: protocol address, flags and device, and for a new entry the Ethernet address.
inline constexpr Element kNeighbour{
    68, {data_at(0, 2), data_at(4, 4), data_at(32, 4), text_at(52, 15)}};
inline constexpr Element kNewNeighbour{
    68, {data_at(0, 2), data_at(4, 4), data_at(16, 8), data_at(32, 4), text_at(52, 15)}};
inline constexpr const char* kFamilyLayout =
    "Its layout depends on the socket's family. Netlink does the same job.";
inline constexpr const char* kDriverLayout =
    "It points to a structure whose layout depends on the driver.";

inline constexpr Call kSocketRequests[] = {
    ioctl("FIOSETOWN", 0x8901, in("owner", kInt)),
    ioctl("SIOCSPGRP", 0x8902, in("owner", kInt)),
    ioctl("FIOGETOWN", 0x8903, out("owner", kInt)).input(),
    ioctl("SIOCGPGRP", 0x8904, out("owner", kInt)).input(),
    ioctl("SIOCATMARK", 0x8905, out("at_mark", kInt)).input(kSocketReads),
    ioctl("SIOCGSTAMP_OLD", 0x8906, out("time", kTimeval)).input(kSocketReads),
    ioctl("SIOCGSTAMPNS_OLD", 0x8907, out("time", kTimespec)).input(kSocketReads),
    ioctl("SIOCGSTAMP_NEW", 0x80108906, out("time", kTimeval)).input(kSocketReads),
    ioctl("SIOCGSTAMPNS_NEW", 0x80108907, out("time", kTimespec)).input(kSocketReads),
    ioctl("SIOCOUTQNSD", 0x894b, out("count", kInt)).input(kSocketReads),
    ioctl("SIOCGSKNS", 0x894c),

    ioctl("SIOCGIFCONF", 0x8912,
          nested("ifc", Flow::InOut, shaped(Shape::InterfaceList, sizeof(abi::InterfaceList))))
        .input(),
    ioctl("SIOCGIFNAME", 0x8910, in_out("ifr", {kInterfaceRequestSize, {kInterfaceInt}})).input(),
    ioctl("SIOCGIFINDEX", 0x8933, kInterfaceQuery).input(),
    ioctl("SIOCGIFFLAGS", 0x8913, kInterfaceQuery).input(),
    ioctl("SIOCGIFMETRIC", 0x891d, kInterfaceQuery).input(),
    ioctl("SIOCGIFMTU", 0x8921, kInterfaceQuery).input(),
    ioctl("SIOCGIFHWADDR", 0x8927, kInterfaceQuery).input(),
    ioctl("SIOCGIFTXQLEN", 0x8942, kInterfaceQuery).input(),
    ioctl("SIOCGIFMAP", 0x8970, kInterfaceQuery).input(),
    ioctl("SIOCGIFADDR", 0x8915, kAddressQuery).input(),
    ioctl("SIOCGIFDSTADDR", 0x8917, kAddressQuery).input(),
    ioctl("SIOCGIFBRDADDR", 0x8919, kAddressQuery).input(),
    ioctl("SIOCGIFNETMASK", 0x891b, kAddressQuery).input(),
    ioctl("SIOCSIFFLAGS", 0x8914, interface_setting(data_at(16, 2))),
    ioctl("SIOCSIFMTU", 0x8922, interface_setting(kInterfaceInt)),
    ioctl("SIOCSIFTXQLEN", 0x8943, interface_setting(kInterfaceInt)),
    ioctl("SIOCSIFNAME", 0x8923, interface_setting(text_at(16, 15))),
    ioctl("SIOCSIFBRDADDR", 0x891a, kAddressSetting),
    ioctl("SIOCSIFNETMASK", 0x891c, kAddressSetting),
    ioctl("SIOCDARP", 0x8953, in("request", kNeighbour)),
    ioctl("SIOCGARP", 0x8954, in_out("request", kNeighbour)).input(),
    ioctl("SIOCSARP", 0x8955, in("request", kNewNeighbour)),
    refused_ioctl("SIOCSIFHWADDR", 0x8924, EOPNOTSUPP,
                  "Only the device knows how long its address is. Netlink does the same job."),
    refused_ioctl("SIOCSIFADDR", 0x8916, EOPNOTSUPP, kFamilyLayout),
    refused_ioctl("SIOCSIFDSTADDR", 0x8918, EOPNOTSUPP, kFamilyLayout),
    refused_ioctl("SIOCADDRT", 0x890b, EOPNOTSUPP, kFamilyLayout),
    refused_ioctl("SIOCDELRT", 0x890c, EOPNOTSUPP, kFamilyLayout),
    refused_ioctl("SIOCETHTOOL", 0x8946, EOPNOTSUPP, kDriverLayout),
    refused_ioctl("SIOCSHWTSTAMP", 0x89b0, EOPNOTSUPP, kDriverLayout),
    refused_ioctl("SIOCGHWTSTAMP", 0x89b1, EOPNOTSUPP, kDriverLayout),
};

}  // namespace mvee::syscalls::table
