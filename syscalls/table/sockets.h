// Socket calls, and the socket options that are more than plain bytes.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

constexpr Argument peer_address(uint8_t length_argument) {
  return out_bytes("addr", capacity_behind(length_argument).clamped_to(abi::kSocketAddressMax));
}
// Without an address to fill, the kernel ignores the length, which callers then leave unset.
constexpr Argument peer_address_length(uint8_t address_argument) {
  Argument argument = in_out("addrlen", shaped(Shape::AddressLength, 4));
  argument.count_argument = address_argument;
  return argument;
}
constexpr Argument messages(Flow flow, Capacity capacity) {
  return array({"msgvec", Kind::Messages, flow}, capacity);
}

inline constexpr Call kSocketCalls[] = {
    leader(nr::socket, {int32("domain"), int32("type"), int32("protocol")}),
    leader(nr::socketpair, {int32("domain"), int32("type"), int32("protocol"), out("sv", {8})}),
    leader(nr::bind, {descriptor(), socket_address(2), int32("addrlen")}),
    leader(nr::connect, {descriptor(), socket_address(2), int32("addrlen")}).blocks(),
    leader(nr::listen, {descriptor(), int32("backlog")}),
    leader(nr::accept, {descriptor(), peer_address(2), peer_address_length(1)})
        .blocks()
        .input(kFull),
    leader(nr::accept4, {descriptor(), peer_address(2), peer_address_length(1), kFlags})
        .blocks()
        .input(kFull),
    leader(nr::shutdown, {descriptor(), int32("how")}).relaxed(kSocketWrites),
    leader(nr::getsockname, {descriptor(), peer_address(2), in_out("addrlen", kInt)})
        .input(kSocketReads),
    leader(nr::getpeername, {descriptor(), peer_address(2), in_out("addrlen", kInt)})
        .input(kSocketReads),

    leader(nr::recvfrom, {descriptor(), out_bytes("buf", capacity_in(2)), size("len"), kFlags,
                          peer_address(5), peer_address_length(4)})
        .blocks()
        .input(kSocketReads)
        .key_in(3),
    leader(nr::recvmsg, {descriptor(), Argument{"msg", Kind::Message, Flow::Out}, kFlags})
        .blocks()
        .input(kSocketReads),
    leader(nr::recvmmsg, {descriptor(), messages(Flow::Out, capacity_in(2)), int32("vlen"), kFlags,
                          in_out("timeout", kTimespec, When::Positive)})
        .blocks()
        .input(kSocketReads),
    leader(nr::sendto, {descriptor(), in_bytes("buf", capacity_in(2).clamped_to(abi::kTransferMax)),
                        size("len"), kFlags, socket_address(5), int32("addrlen")})
        .blocks()
        .relaxed(kSocketWrites),
    leader(nr::sendmsg, {descriptor(), Argument{"msg", Kind::Message}, kFlags})
        .blocks()
        .relaxed(kSocketWrites),
    leader(nr::sendmmsg,
           {descriptor(), messages(Flow::In, capacity_in(2).clamped_to(abi::kIoVectorMax)),
            int32("vlen"), kFlags})
        .blocks()
        .relaxed(kSocketWrites),
};

inline constexpr uint32_t kLevelIp = 0;
inline constexpr uint32_t kLevelSocket = 1;
inline constexpr uint32_t kLevelTcp = 6;
inline constexpr uint32_t kLevelIpv6 = 41;
inline constexpr uint32_t kLevelSctp = 132;
inline constexpr uint32_t kLevelPacket = 263;
inline constexpr uint32_t kLevelXdp = 283;

inline constexpr Argument kFilterProgram =
    nested("optval", Flow::In, shaped(Shape::FilterProgram, sizeof(abi::FilterProgram)));
inline constexpr Argument kGroupRequest = in("optval", shaped(Shape::GroupRequest, 136));
inline constexpr Argument kGroupSourceRequest = in("optval", shaped(Shape::GroupRequest, 264));

inline constexpr Argument kGroupFilter = in("optval", shaped(Shape::GroupFilter, 144));

constexpr Row set_option(const Argument& value) {
  return leader(nr::setsockopt,
                {descriptor(), int32("level"), int32("optname"), value, int32("optlen")});
}
constexpr Row set_option(const char* name, uint32_t level, uint32_t option, const Argument& value) {
  return set_option(value).when(name, 2, option).also(1, level);
}
constexpr Row get_option(const Argument& value) {
  return leader(nr::getsockopt, {descriptor(), int32("level"), int32("optname"), value,
                                 in_out("optlen", kInt, When::SuccessOrTooSmall)});
}
constexpr Row refused_options(uint16_t number, const char* reason) {
  return refused(number, ENOPROTOOPT, reason, {descriptor(), int32("level"), int32("optname")});
}
// MCAST_JOIN_GROUP and its relatives have the same numbers at the levels of IPv4 and IPv6.
constexpr Row multicast(const char* name, uint32_t level, uint32_t option) {
  return set_option(name, level, option,
                    option == 42 || option == 45 ? kGroupRequest : kGroupSourceRequest);
}

inline constexpr const char* kQueryInOutput = "The kernel reads a query from the output buffer.";
inline constexpr const char* kOptionsWithPointers =
    "These options hold pointers that the codec does not follow.";
inline constexpr const char* kRingBypasses = "Packets in a shared ring would bypass comparison.";

inline constexpr Call kSocketOptionCalls[] = {
    set_option("SO_ATTACH_FILTER", kLevelSocket, 26, kFilterProgram),
    set_option("SO_ATTACH_REUSEPORT_CBPF", kLevelSocket, 51, kFilterProgram),
    multicast("MCAST_JOIN_GROUP", kLevelIp, 42),
    multicast("MCAST_BLOCK_SOURCE", kLevelIp, 43),
    multicast("MCAST_UNBLOCK_SOURCE", kLevelIp, 44),
    multicast("MCAST_LEAVE_GROUP", kLevelIp, 45),
    multicast("MCAST_JOIN_SOURCE_GROUP", kLevelIp, 46),
    multicast("MCAST_LEAVE_SOURCE_GROUP", kLevelIp, 47),
    multicast("MCAST_JOIN_GROUP (IPv6)", kLevelIpv6, 42),
    multicast("MCAST_BLOCK_SOURCE (IPv6)", kLevelIpv6, 43),
    multicast("MCAST_UNBLOCK_SOURCE (IPv6)", kLevelIpv6, 44),
    multicast("MCAST_LEAVE_GROUP (IPv6)", kLevelIpv6, 45),
    multicast("MCAST_JOIN_SOURCE_GROUP (IPv6)", kLevelIpv6, 46),
    multicast("MCAST_LEAVE_SOURCE_GROUP (IPv6)", kLevelIpv6, 47),
    set_option("MCAST_MSFILTER", kLevelIp, 48, kGroupFilter),
    set_option("MCAST_MSFILTER (IPv6)", kLevelIpv6, 48, kGroupFilter),
    refused_options(nr::setsockopt, "The kernel would read the data after it has been compared.")
        .when("SO_ZEROCOPY", 2, 60)
        .also(1, kLevelSocket),
    refused_options(nr::setsockopt, kRingBypasses)
        .when("PACKET_TX_RING", 2, 13)
        .also(1, kLevelPacket),
    refused_options(nr::setsockopt, kRingBypasses)
        .when("PACKET_RX_RING", 2, 5)
        .also(1, kLevelPacket),
    refused_options(nr::setsockopt, kRingBypasses).when("SOL_XDP", 1, kLevelXdp),
    refused_options(nr::setsockopt, kOptionsWithPointers)
        .when("PACKET_FANOUT_DATA", 2, 22)
        .also(1, kLevelPacket),
    refused_options(nr::setsockopt, kOptionsWithPointers)
        .when("IPT_SO_SET_REPLACE", 2, 64)
        .also(1, kLevelIp),
    refused_options(nr::setsockopt, kOptionsWithPointers)
        .when("IP6T_SO_SET_REPLACE", 2, 64)
        .also(1, kLevelIpv6),
    set_option(in_bytes("optval", capacity_in(4).rejected_above(INT32_MAX))).relaxed(kSocketWrites),

    // This length counts instructions, not bytes.
    get_option(array(out("optval", kLong), capacity_behind(4)))
        .when("SO_GET_FILTER", 2, 26)
        .also(1, kLevelSocket)
        .input(),
    refused_options(nr::getsockopt, "It maps received pages into the leader alone.")
        .when("TCP_ZEROCOPY_RECEIVE", 2, 35)
        .also(1, kLevelTcp),
    refused_options(nr::getsockopt, kQueryInOutput).when("IP_MSFILTER", 2, 41).also(1, kLevelIp),
    refused_options(nr::getsockopt, kQueryInOutput).when("MCAST_MSFILTER", 2, 48).also(1, kLevelIp),
    refused_options(nr::getsockopt, kQueryInOutput)
        .when("MCAST_MSFILTER (IPv6)", 2, 48)
        .also(1, kLevelIpv6),
    refused_options(nr::getsockopt, kQueryInOutput)
        .when("IPV6_FLOWLABEL_MGR", 2, 32)
        .also(1, kLevelIpv6),
    refused_options(nr::getsockopt, kQueryInOutput)
        .when("PACKET_HDRLEN", 2, 11)
        .also(1, kLevelPacket),
    refused_options(nr::getsockopt, kQueryInOutput)
        .when("IPT_SO_GET_*", 2, 64, ~3U)
        .also(1, kLevelIp),
    refused_options(nr::getsockopt, kQueryInOutput)
        .when("IP6T_SO_GET_*", 2, 64, ~1U)
        .also(1, kLevelIpv6),
    refused_options(nr::getsockopt, kQueryInOutput).when("SOL_SCTP", 1, kLevelSctp),
    get_option(out_bytes("optval", capacity_behind(4))).input(kSocketReads),
};

}  // namespace mvee::syscalls::table
