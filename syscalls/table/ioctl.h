// The requests of ioctl for terminals and files.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

constexpr Row ioctl(const char* name, uint32_t request, const Argument& argument = kUnused) {
  return leader(nr::ioctl, {descriptor(), int32("request"), argument}).when(name, 1, request);
}
constexpr Row refused_ioctl(const char* name, uint32_t request, uint8_t error, const char* reason) {
  return refused(nr::ioctl, error, reason, {descriptor(), int32("request")}).when(name, 1, request);
}

// The structure grows between kernel versions, and the request holds its size.
constexpr Row process_info(uint16_t size) {
  return ioctl("PIDFD_GET_INFO", 0xc000ff0b | size << 16, in_out("info", {size, {data_at(0, 8)}}))
      .input();
}

// The kernel's structures, which are shorter than glibc's.
inline constexpr Element kTermios{36};
inline constexpr Element kTermios2{44};
inline constexpr Element kTermio{18, {data_at(0, 17)}};

inline constexpr Call kTerminalRequests[] = {
    ioctl("TCGETS", 0x5401, out("termios", kTermios)).input(kReads),
    ioctl("TCSETS", 0x5402, in("termios", kTermios)),
    ioctl("TCSETSW", 0x5403, in("termios", kTermios)).blocks(),
    ioctl("TCSETSF", 0x5404, in("termios", kTermios)).blocks(),
    ioctl("TCGETS2", 0x802c542a, out("termios", kTermios2)).input(kReads),
    ioctl("TCSETS2", 0x402c542b, in("termios", kTermios2)),
    ioctl("TCSETSW2", 0x402c542c, in("termios", kTermios2)).blocks(),
    ioctl("TCSETSF2", 0x402c542d, in("termios", kTermios2)).blocks(),
    ioctl("TCGETA", 0x5405, out("termio", {kTermio.size})).input(),
    ioctl("TCSETA", 0x5406, in("termio", kTermio)),
    ioctl("TCSETAW", 0x5407, in("termio", kTermio)).blocks(),
    ioctl("TCSETAF", 0x5408, in("termio", kTermio)).blocks(),
    ioctl("TIOCGLCKTRMIOS", 0x5456, out("termios", kTermios)).input(),
    ioctl("TIOCSLCKTRMIOS", 0x5457, in("termios", kTermios)),
    ioctl("TCSBRK", 0x5409, int64("drain_only")).blocks(),
    ioctl("TCSBRKP", 0x5425, int64("duration")).blocks(),
    ioctl("TIOCSBRK", 0x5427).blocks(),
    ioctl("TIOCCBRK", 0x5428),
    ioctl("TCXONC", 0x540a, int64("action")),
    ioctl("TCFLSH", 0x540b, int64("queue")),
    ioctl("TIOCEXCL", 0x540c),
    ioctl("TIOCNXCL", 0x540d),
    ioctl("TIOCGEXCL", 0x80045440, out("exclusive", kInt)).input(),
    ioctl("TIOCSCTTY", 0x540e, int32("steal")),
    ioctl("TIOCNOTTY", 0x5422),
    ioctl("TIOCGPGRP", 0x540f, out("pgrp", kInt)).input(kReads),
    ioctl("TIOCSPGRP", 0x5410, in("pgrp", kInt)),
    ioctl("TIOCGSID", 0x5429, out("sid", kInt)).input(),
    ioctl("TIOCOUTQ", 0x5411, out("count", kInt)).input(kReads),
    ioctl("TIOCSTI", 0x5412, in("byte", {1})),
    ioctl("TIOCGWINSZ", 0x5413, out("winsize", {8})).input(kReads),
    ioctl("TIOCSWINSZ", 0x5414, in("winsize", {8})),
    ioctl("TIOCMGET", 0x5415, out("lines", kInt)).input(),
    ioctl("TIOCMBIS", 0x5416, in("lines", kInt)),
    ioctl("TIOCMBIC", 0x5417, in("lines", kInt)),
    ioctl("TIOCMSET", 0x5418, in("lines", kInt)),
    ioctl("TIOCMIWAIT", 0x545c, int64("lines")).blocks().input(),
    ioctl("TIOCGICOUNT", 0x545d, out("counters", {80})).input(),
    ioctl("TIOCGSOFTCAR", 0x5419, out("local", kInt)).input(),
    ioctl("TIOCSSOFTCAR", 0x541a, in("local", kInt)),
    ioctl("TIOCCONS", 0x541d),
    ioctl("TIOCPKT", 0x5420, in("enable", kInt)),
    ioctl("TIOCGPKT", 0x80045438, out("enabled", kInt)).input(),
    ioctl("TIOCSETD", 0x5423, in("discipline", kInt)),
    ioctl("TIOCGETD", 0x5424, out("discipline", kInt)).input(),
    ioctl("TIOCGPTN", 0x80045430, out("number", kInt)).input(),
    ioctl("TIOCSPTLCK", 0x40045431, in("lock", kInt)),
    ioctl("TIOCGPTLCK", 0x80045439, out("locked", kInt)).input(),
    ioctl("TIOCGPTPEER", 0x5441, kFlags),
    ioctl("TIOCGDEV", 0x80045432, out("device", kInt)).input(),
    ioctl("TIOCSIG", 0x40045436, int32("sig")),
    ioctl("TIOCVHANGUP", 0x5437),
    ioctl("TIOCGSERIAL", 0x541e, out("serial", {72})).input(),
    ioctl("TIOCSERGETLSR", 0x5459, out("status", kInt)).input(),
    ioctl("KDGKBTYPE", 0x4b33, out("type", {1})).input(),
    refused_ioctl("TIOCLINUX", 0x541c, ENOTTY,
                  "Its first byte selects one of many further layouts."),
    refused_ioctl("TIOCSSERIAL", 0x541f, ENOTTY, "It configures hardware by address."),
};

inline constexpr Element kExtentMap{
    sizeof(abi::ExtentMap), {data_at(0, 20), data_at(24, 4)}, Shape::ExtentMap};

inline constexpr Call kFileRequests[] = {
    ioctl("FIONREAD", 0x541b, out("count", kInt)).input(kReads),
    ioctl("FIONBIO", 0x5421, in("enable", kInt)).relaxed(kWrites),
    ioctl("FIONCLEX", 0x5450).relaxed(kWrites),
    ioctl("FIOCLEX", 0x5451).relaxed(kWrites),
    ioctl("FIOASYNC", 0x5452, in("enable", kInt)),
    ioctl("FIOQSIZE", 0x5460, out("size", kLong)).input(),
    ioctl("FIBMAP", 1, in_out("block", kInt)).input(),
    ioctl("FIGETBSZ", 2, out("size", kInt)).input(),
    ioctl("FICLONE", 0x40049409, descriptor("src_fd")),
    ioctl("FICLONERANGE", 0x4020940d, in("range", {32})),
    // Although their numbers say long, these four move an int.
    ioctl("FS_IOC_GETFLAGS", 0x80086601, out("flags", kInt)).input(),
    ioctl("FS_IOC_SETFLAGS", 0x40086602, in("flags", kInt)),
    ioctl("FS_IOC_GETVERSION", 0x80087601, out("generation", kInt)).input(),
    ioctl("FS_IOC_SETVERSION", 0x40087602, in("generation", kInt)),
    ioctl("FS_IOC_FSGETXATTR", 0x801c581f, out("attr", {28})).input(),
    ioctl("FS_IOC_FSSETXATTR", 0x401c5820, in("attr", {28, {data_at(0, 8), data_at(12, 8)}})),
    ioctl("FS_IOC_FIEMAP", 0xc020660b, in_out("map", kExtentMap, When::Always)).input(),
    ioctl("BLKROGET", 0x125e, out("read_only", kInt)).input(),
    ioctl("BLKGETSIZE", 0x1260, out("sectors", kLong)).input(),
    ioctl("BLKFLSBUF", 0x1261),
    ioctl("BLKSSZGET", 0x1268, out("size", kInt)).input(),
    ioctl("BLKBSZGET", 0x80081270, out("size", kInt)).input(),
    ioctl("BLKGETSIZE64", 0x80081272, out("bytes", kLong)).input(),
    ioctl("BLKIOMIN", 0x1278, out("size", kInt)).input(),
    ioctl("BLKIOOPT", 0x1279, out("size", kInt)).input(),
    ioctl("BLKALIGNOFF", 0x127a, out("offset", kInt)).input(),
    ioctl("BLKPBSZGET", 0x127b, out("size", kInt)).input(),
    ioctl("RNDGETENTCNT", 0x80045200, out("bits", kInt)).input(),
    ioctl("NS_GET_USERNS", 0xb701),
    ioctl("NS_GET_PARENT", 0xb702),
    ioctl("NS_GET_NSTYPE", 0xb703).input(),
    ioctl("NS_GET_OWNER_UID", 0xb704, out("uid", kInt)).input(),
    process_info(64),
    process_info(72),
    process_info(80),
    process_info(88),
    refused_ioctl("FIFREEZE", 0xc0045877, EOPNOTSUPP,
                  "It could freeze the file system under the monitor."),
    refused_ioctl("FIDEDUPERANGE", 0xc0189436, EOPNOTSUPP,
                  "Its entries mix inputs and outputs in a way that the codec does not describe."),
    refused_ioctl("PROCMAP_QUERY", 0xc0686611, ENOTTY,
                  "It would give every variant the leader's addresses."),
};

// Must follow every other request.
inline constexpr Call kUnknownRequest[] = {
    refused(nr::ioctl, ENOTTY, "The request is unknown, so its argument cannot be compared.",
            {descriptor(), int32("request")}),
};

}  // namespace mvee::syscalls::table
