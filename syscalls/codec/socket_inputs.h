// Records of socket addresses, I/O vectors and messages.
#pragma once

#include <algorithm>
#include <cstdint>

#include "syscalls/abi/layouts.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/codec/recorder.h"

namespace mvee::syscalls::codec {

// Only the members that the address's family defines count. `number` is the call that takes it.
template <class Recorder>
void record_socket_address(const Recorder& out, uint16_t number, uint64_t start, uint64_t length) {
  if (length > abi::kSocketAddressMax) return;
  if (length < sizeof(abi::Family)) return out.bytes(start, length);
  unsigned char copy[abi::kSocketAddressMax];
  if (!out.memory.read(start, copy, length)) return out.value(kFaultMarker);
  const auto part = [&](uint64_t from, uint64_t to) {
    if (from < length) out.bytes(start + from, std::min(to, length) - from);
  };
  const auto family = load<abi::Family>(copy);
  out.value(static_cast<uint16_t>(family));
  switch (family) {
    case abi::Family::Unspecified:
      // This disconnects. Other calls take it for the socket's own family.
      if (number == nr::connect) return;
      break;
    case abi::Family::Unix:
      if (length > 2 && copy[2] != 0) return out.text(start + 2, copy + 2, length - 2);
      break;  // every byte of an abstract name counts
    case abi::Family::Inet:
      return part(2, 8);
    case abi::Family::Inet6:
      return part(2, 28);
    case abi::Family::Netlink:
      return part(4, 12);
    case abi::Family::Packet:
      part(2, 8);
      // The device decides how long the hardware address is; sll_halen may be left at zero.
      if (number != nr::bind && length > 12) part(12, 12 + std::max<uint64_t>(copy[11], 6));
      return;
  }
  part(2, length);
}

// False if the kernel rejects the vector, which it checks whole before it moves a byte.
template <class Recorder>
bool record_io_vector(const Recorder& out, Flow flow, uint64_t start, uint64_t count) {
  if (count > abi::kIoVectorMax) return false;
  out.followed(start);
  RemoteArray entries(out.memory, start, count, sizeof(abi::IoVector));
  for (uint64_t i = 0; i < count; ++i) {
    const unsigned char* entry = entries.at(i);
    if (entry == nullptr || load<abi::IoVector>(entry).length > INT64_MAX) {
      out.value(entry == nullptr ? kFaultMarker : kRejectedMarker);
      return false;
    }
  }
  uint64_t room = abi::kTransferMax;
  for (uint64_t i = 0; i < count && !out.done(); ++i) {
    const unsigned char* entry = entries.at(i);
    if (entry == nullptr) {
      out.value(kFaultMarker);
      return false;
    }
    const auto vector = load<abi::IoVector>(entry);
    out.followed(vector.base);
    // The length's sign bit is free, and halves the number of items.
    const bool missing = vector.base == 0 && vector.length != 0;
    out.value(vector.length | (missing ? uint64_t{1} << 63 : 0));
    const uint64_t length = std::min(vector.length, room);
    room -= length;
    if (flow == Flow::In && !missing) out.bytes(vector.base, length);
  }
  return true;
}

template <class Recorder>
void record_control_messages(const Recorder& out, uint64_t start, uint64_t length) {
  constexpr uint64_t kHeader = sizeof(abi::ControlHeader);
  for (uint64_t offset = 0; offset + kHeader <= length && !out.done();) {
    abi::ControlHeader header;
    if (!out.read(start + offset, header)) return;
    if (header.length < kHeader || header.length > length - offset) {
      return out.value(kRejectedMarker);
    }
    out.value(header.length);
    out.value(static_cast<uint32_t>(header.level));
    out.value(static_cast<uint32_t>(header.type));
    // The last member of IP_PKTINFO, ipi_addr, is only ever filled in by recvmsg.
    const bool packet_info = header.level == 0 && header.type == 8 && header.length == kHeader + 12;
    out.bytes(start + offset + kHeader, packet_info ? 8 : header.length - kHeader);
    offset += (header.length + 7) / 8 * 8;
  }
}

// False if the kernel rejects the message, and so does not go on to the next.
template <class Recorder>
bool record_message(const Recorder& out, uint16_t number, Flow flow, uint64_t start) {
  abi::MessageHeader header;
  if (!out.read(start, header)) return false;
  out.presence(header.name);
  if (header.name != 0) {
    out.value(static_cast<uint32_t>(header.name_length));
    if (header.name_length < 0) return false;
  }
  out.value(header.vector_count);
  out.value(header.control_length);
  if (flow != Flow::In) {
    out.presence(header.control);
    return record_io_vector(out, flow, header.vectors, header.vector_count);
  }
  constexpr uint32_t kEndOfRecord = 0x80;  // the only one of msg_flags that a sender can set
  if (number == nr::sendmmsg) out.value(header.flags & kEndOfRecord);
  if (header.control_length > INT32_MAX) return false;
  if (header.name != 0) {
    const auto length = static_cast<uint64_t>(header.name_length);
    record_socket_address(out, number, header.name, std::min(length, abi::kSocketAddressMax));
  }
  if (!record_io_vector(out, flow, header.vectors, header.vector_count)) return false;
  record_control_messages(out, header.control, header.control_length);
  return true;
}

template <class Recorder>
void record_messages(const Recorder& out, uint16_t number, Flow flow, uint64_t start,
                     uint64_t count) {
  for (uint64_t i = 0; i < count && !out.done(); ++i) {
    if (!record_message(out, number, flow, start + i * sizeof(abi::MultiMessageHeader))) return;
  }
}

}  // namespace mvee::syscalls::codec
