// The structures that the codec looks into, and the kernel's limits. isa.h has what differs.
// Addresses are plain integers, since they belong to a variant and must not be dereferenced.
#pragma once

#include <cstdint>

#include "syscalls/abi/isa.h"

namespace mvee::syscalls::abi {

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kPathMax = 4096;
inline constexpr uint64_t kArgumentStringMax = 32 * kPageSize;
inline constexpr uint64_t kIoVectorMax = 1024;
inline constexpr uint64_t kTransferMax = 0x7ffff000;  // MAX_RW_COUNT
inline constexpr uint64_t kSocketAddressMax = 128;
inline constexpr uint64_t kAttributeValueMax = 65536;
inline constexpr uint64_t kFilterLengthMax = 4096;
inline constexpr uint64_t kFileHandleMax = 128;
inline constexpr uint64_t kSignalMaskSize = 8;
inline constexpr uint64_t kEpollEventSize = kNative.epoll_event_size;
inline constexpr uint64_t kDescriptorSetBits = 1024;  // FD_SETSIZE
inline constexpr uint32_t kCapabilityVersion1 = 0x19980330;
inline constexpr uint32_t kCapabilityVersion2 = 0x20071026;
inline constexpr uint32_t kCapabilityVersion3 = 0x20080522;

// ERESTARTSYS to ERESTART_RESTARTBLOCK, which only a tracer sees.
constexpr bool is_restart_code(int64_t result) { return result <= -512 && result >= -516; }

enum class Family : uint16_t {
  Unspecified = 0,
  Unix = 1,
  Inet = 2,
  Inet6 = 10,
  Netlink = 16,
  Packet = 17,
};

struct IoVector {
  uint64_t base;
  uint64_t length;
};

struct MessageHeader {
  uint64_t name;
  int32_t name_length;
  uint64_t vectors;
  uint64_t vector_count;
  uint64_t control;
  uint64_t control_length;
  uint32_t flags;
};

struct MultiMessageHeader {
  MessageHeader header;
  uint32_t length;
};

struct ControlHeader {
  uint64_t length;
  int32_t level;
  int32_t type;
};

struct SignalMaskPair {
  uint64_t mask;
  uint64_t size;
};

struct PollEntry {
  int32_t descriptor;
  uint16_t events;
  uint16_t returned_events;
};

struct Timespec {
  uint64_t seconds;
  uint64_t nanoseconds;
};

struct SignalAction {
  static constexpr uint64_t kHasRestorer = 0x04000000;

  uint64_t handler;
  uint64_t flags;
  uint64_t restorer;
  uint64_t mask;
};

struct SignalStack {
  uint64_t base;
  uint32_t flags;
  uint64_t size;
};

struct SignalEvent {
  uint64_t value;
  uint32_t signal;
  uint32_t notify;
  uint32_t thread;
};

struct CapabilityHeader {
  uint32_t version;
  uint32_t pid;
};

struct FileHandleHeader {
  uint32_t length;
  uint32_t type;
};

struct FilterProgram {
  uint16_t length;
  uint64_t instructions;
};

struct InterfaceList {
  int32_t length;
  uint64_t buffer;
};

struct AttributeValue {
  uint64_t value;
  uint32_t size;
  uint32_t flags;
};

// The header of FS_IOC_FIEMAP, which its extents follow.
struct ExtentMap {
  uint64_t start;
  uint64_t length;
  uint32_t flags;
  uint32_t mapped;
  uint32_t capacity;
  uint32_t reserved;
};
inline constexpr uint64_t kExtentSize = 56;

}  // namespace mvee::syscalls::abi
