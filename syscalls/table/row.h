// The vocabulary in which each system call is described once. Comparison, replication, IP-MON,
// the seccomp filters, the log and the manual are all derived from these rows. Every default is
// the strict choice, so that a forgotten member costs speed and never safety.
#pragma once

#include <array>
#include <cstdint>

namespace mvee::syscalls {

inline constexpr unsigned kMaxArguments = 6;
using Arguments = std::array<uint64_t, kMaxArguments>;

// The values of --ipmon. Each level takes the calls of those before it.
enum class Level : uint8_t { Off, Base, NonSocketRo, NonSocketRw, SocketRo, SocketRw, Full, Never };

enum class Runs : uint8_t {
  Nowhere,      // fails with the row's error, and is named in the report
  Leader,       // followers get copies of the result and the outputs
  Everywhere,   // changes only the caller; each variant runs it, and the results must agree
  LeaderFirst,  // as Leader, and after a success the followers repeat it (credentials)
  Handler,      // compared by its row, then run by code in ghumvee/handlers/
};

enum class Kind : uint8_t {
  Unused,
  Int,  // only the low 32 bits count
  Long,
  Descriptor,        // an Int that the call reads, writes or controls
  Directory,         // an Int that only anchors a path
  ClosedDescriptor,  // a Descriptor that the call closes or replaces
  Address,           // a place in the caller's address space, compared relative to its slice
  Pointer,           // not followed; only whether it is null is compared
  String,
  Strings,        // a null-terminated array of strings
  Buffer,         // elements of `element`, described by flow, count, fill and when
  SocketAddress,  // an input; its length is in `count_argument`
  IoVector,
  Message,
  Messages,
  SignalMask,      // a mask that holds while the call blocks; may be null
  SignalMaskPair,  // pselect6's pointer to {mask, size}; either pointer may be null
  EpollEvent,      // an input; its data is each variant's own and is kept in the epoll table
  EpollEvents,     // an output of `result` events, whose data the monitors then restore
  Nested,  // a structure with pointers that the kernel follows; its `element.shape` says which
};

// Whether the argument points to memory that the codec reads or replicates.
constexpr bool is_followed(Kind kind) { return kind >= Kind::String; }

enum class Flow : uint8_t { In, Out, InOut };

// How many elements a buffer has room for.
enum class Count : uint8_t {
  One,
  Argument,      // the value of `count_argument`
  Pointee,       // the 32-bit value that `count_argument` points to
  Bits,          // `count_argument` bits, in whole 64-bit words
  NodeBits,      // as Bits, but one bit fewer: the NUMA calls' `maxnode`
  Pages,         // one for each page of `count_argument` bytes
  Capabilities,  // one or two, by the version in the header that `count_argument` points to
};

// How many elements the kernel fills.
enum class Fill : uint8_t { Whole, Result, Pointee };

// After which results the kernel has filled an output.
enum class When : uint8_t {
  Success,
  Positive,
  Interrupted,
  Always,
  SuccessOrInterrupted,
  SuccessOrTooSmall,  // a length word that also tells a caller with too little room what it needs
};

// A part of a structure that the kernel reads. Padding and output-only members have none.
struct Field {
  enum class Type : uint8_t {
    None,
    Data,
    Text,     // counts up to its first NUL
    Address,  // as Kind::Address
    Cookie,   // a word that the kernel hands back: equal, or exactly the variant's offset apart
  };
  Type type = Type::None;
  uint8_t size = 0;
  uint16_t offset = 0;
};

// Structures that a list of fields cannot describe, because what the kernel reads depends on what
// they hold. codec/shapes.h has the code for each.
enum class Shape : uint8_t {
  Plain,
  PollEntry,
  FileTimes,
  AddressLength,  // counts only if the pointer in `count_argument` is not null
  SignalAction,   // whose restorer counts only if a flag says so
  SignalStack,
  SignalEvent,
  ClockTuning,
  CapabilityHeader,
  SelfSized,  // begins with its own size in 32 bits
  FileHandle,
  ExtentMap,  // only its output is irregular
  InterfaceAddress,
  GroupRequest,
  GroupFilter,
  // For Kind::Nested.
  FilterProgram,
  InterfaceList,
  AttributeValue,
  QueueNotification,

};

// One element of a buffer. Without fields, all of its bytes count.
struct Element {
  uint16_t size = 1;
  std::array<Field, 6> fields{};
  Shape shape = Shape::Plain;
};

struct Argument {
  const char* name = nullptr;
  Kind kind = Kind::Unused;
  Flow flow = Flow::In;
  Count count = Count::One;
  uint8_t count_argument = 0;
  Fill fill = Fill::Whole;
  When when = When::Success;
  Element element{};
  uint8_t prefix = 0;          // bytes before the first element, such as a SysV message's type
  bool clamped = false;        // the kernel cuts a larger count down to `limit`, instead of failing
  uint64_t limit = INT64_MAX;  // the largest count, or longest string, that the kernel reads
};

// Chooses between the rows of one number. The first row that matches is used.
struct Selector {
  uint8_t argument = 0;
  uint32_t mask = 0;
  uint32_t value = 0;
};

// The lowest level at which IP-MON may take a call: `socket` applies if one of its Descriptor
// arguments is a socket.
struct Relaxation {
  Level file = Level::Never;
  Level socket = file;
};

struct Call {
  const char* name = nullptr;
  uint16_t number = 0;
  const char* command = nullptr;  // what `when` selects, such as "TCGETS"
  Selector when{};
  Selector also{};  // a second condition, such as a socket option's level
  std::array<Argument, kMaxArguments> args{};
  Runs runs_in = Runs::Nowhere;
  bool may_block = false;  // may wait for another task, so the run token is released meanwhile
  bool effect = true;      // can be seen from outside; false lets the leader run ahead
  Relaxation relaxed_from{};
  uint8_t key_argument = 5;  // its upper half carries the filter's key: unused, or an int
  uint8_t error = 0;         // for Runs::Nowhere
  const char* caveat = nullptr;

  [[nodiscard]] constexpr bool matches(const Arguments& values) const {
    return (values[when.argument] & when.mask) == when.value &&
           (values[also.argument] & also.mask) == also.value;
  }
};

// False only if no arguments can match both rows.
constexpr bool may_both_match(const Call& a, const Call& b) {
  return a.when.argument != b.when.argument ||
         ((a.when.value ^ b.when.value) & a.when.mask & b.when.mask) == 0;
}

}  // namespace mvee::syscalls
