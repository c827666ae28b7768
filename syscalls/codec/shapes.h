// Records of structures in which one member decides whether the kernel reads another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "syscalls/abi/layouts.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/codec/recorder.h"
#include "syscalls/codec/socket_inputs.h"

namespace mvee::syscalls::codec {

template <class Recorder>
void record_poll_entry(const Recorder& out, const abi::PollEntry& entry) {
  const uint64_t events = entry.descriptor < 0 ? 0 : entry.events;
  out.value(events << 32 | static_cast<uint32_t>(entry.descriptor));
}

template <class Recorder>
void record_file_time(const Recorder& out, const abi::Timespec& time) {
  constexpr uint64_t kNow = (1 << 30) - 1;
  constexpr uint64_t kOmit = (1 << 30) - 2;
  out.value(time.nanoseconds);
  if (time.nanoseconds != kNow && time.nanoseconds != kOmit) out.value(time.seconds);
}

template <class Recorder>
void record_signal_action(const Recorder& out, const abi::SignalAction& action) {
  out.address(action.handler);
  out.value(action.flags);
  out.address((action.flags & abi::SignalAction::kHasRestorer) != 0 ? action.restorer : 0);
  out.value(action.mask);
}

template <class Recorder>
void record_signal_stack(const Recorder& out, const abi::SignalStack& stack) {
  constexpr uint32_t kDisable = 2;
  out.value(stack.flags);
  if ((stack.flags & kDisable) != 0) return;
  out.address(stack.base);
  out.value(stack.size);
}

template <class Recorder>
void record_signal_event(const Recorder& out, const abi::SignalEvent& event) {
  constexpr uint32_t kNone = 1;
  constexpr uint32_t kThreadId = 4;
  out.value(event.notify);
  if (event.notify == kNone) return;
  out.value(event.signal);
  out.cookie(event.value);
  if ((event.notify & kThreadId) != 0) out.value(event.thread);
}

// With SIGEV_THREAD, the value points to words that the kernel will send to a netlink socket.
template <class Recorder>
void record_queue_notification(const Recorder& out, const abi::SignalEvent& event) {
  constexpr uint32_t kThread = 2;
  constexpr uint64_t kCookieWords = 4;
  if (event.notify != kThread) return record_signal_event(out, event);
  out.value(event.notify);
  out.value(event.signal);
  for (uint64_t index = 0, word = 0; index < kCookieWords; ++index) {
    if (!out.read(event.value + index * sizeof word, word)) return;
    out.cookie(word);
  }
}

// Each bit of a timex's `modes` makes the kernel read one member.
template <class Recorder>
void record_clock_tuning(const Recorder& out, const unsigned char* copy) {
  const auto modes = load<uint32_t>(copy);
  const auto member = [&](uint32_t mode, size_t offset) {
    if ((modes & mode) != 0) out.value(load<uint64_t>(copy + offset));
  };
  out.value(modes);
  member(0x1, 8);                                                 // ADJ_OFFSET
  member(0x2, 16);                                                // ADJ_FREQUENCY
  member(0x4, 24);                                                // ADJ_MAXERROR
  member(0x8, 32);                                                // ADJ_ESTERROR
  if ((modes & 0x10) != 0) out.value(load<uint32_t>(copy + 40));  // ADJ_STATUS
  member(0x20 | 0x80, 48);                                        // ADJ_TIMECONST, ADJ_TAI
  member(0x100, 72);                                              // ADJ_SETOFFSET, seconds
  member(0x100, 80);                                              // ADJ_SETOFFSET, fraction
  member(0x4000, 88);                                             // ADJ_TICK
}

template <class Recorder>
void record_self_sized(const Recorder& out, uint16_t number, uint64_t start, uint32_t size) {
  constexpr uint32_t kFirstSchedulingAttributes = 48;
  out.value(size);
  if (size == 0 && number == nr::sched_setattr) size = kFirstSchedulingAttributes;
  if (size > sizeof(size) && size <= abi::kPageSize) {
    out.bytes(start + sizeof(size), size - sizeof(size));
  }
}

template <class Recorder>
void record_file_handle(const Recorder& out, Flow flow, uint64_t start,
                        const abi::FileHandleHeader& header) {
  out.value(header.length);
  if (flow != Flow::In || header.length > abi::kFileHandleMax) return;
  out.value(header.type);
  out.bytes(start + sizeof(header), header.length);
}

// group_req and group_source_req: an interface, then one or two sockaddr_storage.
template <class Recorder>
void record_group_request(const Recorder& out, uint64_t start, uint64_t size) {
  out.bytes(start, sizeof(uint32_t));
  for (uint64_t offset = 8; offset < size; offset += abi::kSocketAddressMax) {
    record_socket_address(out, nr::connect, start + offset, abi::kSocketAddressMax);
  }
}

// A group_filter: a group_req, a mode, and a counted list of sources within `size` bytes.
template <class Recorder>
void record_group_filter(const Recorder& out, uint64_t start, uint64_t size,
                         const unsigned char* copy) {
  constexpr uint64_t kRequestSize = 136;
  constexpr uint64_t kHeaderSize = kRequestSize + 8;
  record_group_request(out, start, kRequestSize);
  out.value(load<uint64_t>(copy + kRequestSize));
  const uint64_t end =
      kHeaderSize + load<uint32_t>(copy + kRequestSize + 4) * abi::kSocketAddressMax;
  if (end > size || size > INT32_MAX) return;
  for (uint64_t offset = kHeaderSize; offset < end && !out.done();
       offset += abi::kSocketAddressMax) {
    record_socket_address(out, nr::connect, start + offset, abi::kSocketAddressMax);
  }
}

template <class Recorder>
void record_filter_program(const Recorder& out, const abi::FilterProgram& program) {
  out.value(program.length);
  out.presence(program.instructions);
  if (program.instructions != 0 && program.length <= abi::kFilterLengthMax) {
    out.bytes(program.instructions, uint64_t{program.length} * 8);
  }
}

template <class Recorder>
void record_interface_list(const Recorder& out, const abi::InterfaceList& list) {
  out.presence(list.buffer);
  if (list.buffer != 0) out.value(static_cast<uint32_t>(list.length));
}

// `size` is the caller's idea of the structure, whose unknown tail must be zero.
template <class Recorder>
void record_attribute_value(const Recorder& out, Flow flow, uint64_t start, uint64_t size,
                            const abi::AttributeValue& attribute) {
  if (size < sizeof(attribute) || size > abi::kPageSize) return;
  out.presence(attribute.value);
  out.bytes(start + offsetof(abi::AttributeValue, size), size - sizeof(attribute.value));
  if (flow == Flow::In && attribute.value != 0 && attribute.size <= abi::kAttributeValueMax) {
    out.bytes(attribute.value, attribute.size);
  }
}

// Records the element at `start`, of which `copy` is a copy.
template <class Recorder>
void record_shape(const Recorder& out, const Call& call, const Arguments& values, uint64_t start,
                  const unsigned char* copy) {
  const Argument& argument = call.args[out.argument];
  switch (argument.element.shape) {
    case Shape::Plain:
    case Shape::ExtentMap:
      return;
    case Shape::PollEntry:
      return record_poll_entry(out, load<abi::PollEntry>(copy));
    case Shape::FileTimes:
      record_file_time(out, load<abi::Timespec>(copy));
      return record_file_time(out, load<abi::Timespec>(copy + sizeof(abi::Timespec)));
    case Shape::AddressLength:
      if (values[argument.count_argument] != 0) out.value(load<uint32_t>(copy));
      return;
    case Shape::ClockTuning:
      return record_clock_tuning(out, copy);
    case Shape::SignalAction:
      return record_signal_action(out, load<abi::SignalAction>(copy));
    case Shape::SignalStack:
      return record_signal_stack(out, load<abi::SignalStack>(copy));
    case Shape::SignalEvent:
      return record_signal_event(out, load<abi::SignalEvent>(copy));
    case Shape::CapabilityHeader:
      out.value(load<abi::CapabilityHeader>(copy).version);
      // Without data, capget only asks for the kernel's version.
      if (values[1] != 0) out.value(load<abi::CapabilityHeader>(copy).pid);
      return;
    case Shape::SelfSized:
      return record_self_sized(out, call.number, start, load<uint32_t>(copy));
    case Shape::FileHandle:
      return record_file_handle(out, argument.flow, start, load<abi::FileHandleHeader>(copy));
    case Shape::InterfaceAddress:
      // The kernel finds an alias by its address, if the caller gave one.
      out.text(start, copy, 15);
      if (load<abi::Family>(copy + 16) == abi::Family::Inet) out.value(load<uint32_t>(copy + 20));
      return;
    case Shape::GroupRequest:
      return record_group_request(out, start, argument.element.size);
    case Shape::FilterProgram:
      return record_filter_program(out, load<abi::FilterProgram>(copy));
    case Shape::InterfaceList:
      return record_interface_list(out, load<abi::InterfaceList>(copy));
    case Shape::AttributeValue:
      return record_attribute_value(out, argument.flow, start, values[argument.count_argument],
                                    load<abi::AttributeValue>(copy));
    case Shape::QueueNotification:
      return record_queue_notification(out, load<abi::SignalEvent>(copy));
    case Shape::GroupFilter:
      return record_group_filter(out, start, static_cast<uint32_t>(values[4]), copy);
  }
}

}  // namespace mvee::syscalls::codec
