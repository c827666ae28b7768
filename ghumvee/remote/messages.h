// What the leader's monitor and a node say to each other. Nothing here names a register.
//
// The members of a structure are its protobuf fields, numbered from 1, and the alternatives of a
// variant likewise. Any change to them needs a new kVersion.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace mvee::remote {

inline constexpr uint32_t kVersion = 1;

using Bytes = std::string;

// A file that the leader executes or maps.
struct File {
  static constexpr int kFields = 3;
  std::string path;
  Bytes digest;  // SHA-256
  uint64_t size = 0;
};

// Events: what one thread of the leader has done. Those of a group are in the order of its token.

// The thread has come to something that the follower must come to as well.
struct Request {
  enum class Kind : uint8_t {
    Call,
    Counter,  // a read of the processor's time stamp
    Random,   // a read of its random numbers
    Fault,
    Pause,  // a hint in a spin loop that has been made to trap
    Halt,   // the leader was stopped in a loop
    Last = Halt,
  };
  enum Flag : uint32_t {
    kWithoutData = 1,   // the record is that of the call with a null buffer
    kTolerated = 2,     // the data may differ
    kLogLine = 4,       // and so may its length
    kInvalid = 8,       // the kernel refuses the call before it does anything
    kToItself = 16,     // the data may hold pointers, which only this process will read
    kOwnBusiness = 32,  // see is_own_business
    kUnaligned = 64,    // a Halt for a signal, in a loop that does change something
    kInProcess = 128,   // the leader's IP-MON has taken it
  };
  static constexpr int kFields = 4;
  Kind kind = Kind::Call;
  uint32_t call = 0;  // an index into the leader's Hello::calls
  uint32_t flags = 0;
  Bytes record;  // see records.h
};

// The call's outputs follow. With no flag, the thread runs on after them.
struct Answer {
  static constexpr int kFields = 3;
  int64_t result = 0;
  uint32_t slot = 0;   // in the epoll table
  uint32_t flags = 0;  // Entry::kThenTrap or Entry::kNotRun
};

struct Output {
  static constexpr int kFields = 2;
  Bytes data;
  bool has_more = false;  // of the same span
};

// The request is over, and the follower does what concerns its own process.
struct Done {
  static constexpr int kFields = 2;
  int64_t result = 0;
  bool was_run = false;
};

// The thread runs on. A call that has had no result is made again.
struct Go {
  static constexpr int kFields = 3;
  uint64_t blocked_signals = 0;
  Bytes signal;  // a siginfo_t, if a handler starts
  std::optional<uint64_t> waiting_mask;
};

struct Child {
  static constexpr int kFields = 6;
  uint32_t seat = 0;
  uint64_t stream = 0;
  uint64_t process = 0;
  uint32_t tid = 0;      // as its parent knows it
  uint32_t own_tid = 0;  // in its own pid namespace
  int64_t pidfd = -1;
};

// The process goes on in another stream, which begins with an Image.
struct Execution {
  static constexpr int kFields = 4;
  uint64_t stream = 0;
  File program;
  std::optional<File> interpreter;
  bool is_first_program = false;  // the same file as that
};

struct Auxiliary {
  static constexpr int kFields = 3;
  uint64_t type = 0;
  uint64_t value = 0;
  std::optional<Bytes> pointee;
};

struct Image {
  static constexpr size_t kPlaces = 11;
  static constexpr int kFields = 4;
  std::vector<Bytes> arguments;
  std::vector<Bytes> environment;
  std::vector<Auxiliary> auxiliary;
  std::vector<uint64_t> places;  // the words of loader::Places
};

struct Mapped {
  static constexpr int kFields = 1;
  File file;
};

// A word that the monitor has stored where an argument points.
struct Stored {
  static constexpr int kFields = 2;
  uint32_t argument = 0;
  uint32_t value = 0;
};

// The output of a read from a file that describes the address space.
struct Listing {
  static constexpr int kFields = 3;
  bool is_auxiliary = false;
  Bytes lines;           // with the leader's addresses
  uint64_t skipped = 0;  // bytes of those, or of the auxiliary vector
};

// The kernel gets `word` instead of the pointer at that index of the data.
struct StandIn {
  static constexpr int kFields = 2;
  uint32_t index = 0;
  uint64_t word = 0;
};

// The output holds words for which the follower has its own.
struct Pointers {
  enum class Kind : uint8_t { StandIns, Signals, Cookies, Last = Cookies };
  static constexpr int kFields = 2;
  Kind kind = Kind::StandIns;
  int64_t result = 0;
};

struct PauseTrap {
  static constexpr int kFields = 2;
  uint64_t address = 0;
  bool is_set = false;
};

struct Checkpoint {
  static constexpr int kFields = 1;
  std::vector<uint64_t> kept;  // oldest first; the last is the new one
};

struct Exit {
  static constexpr int kFields = 2;
  bool is_whole_process = false;
  uint32_t status = 0;
};

using Event = std::variant<Request, Answer, Output, Done, Go, Child, Execution, Image, Mapped,
                           Stored, Listing, StandIn, Pointers, PauseTrap, Checkpoint, Exit>;

// Messages in both directions.

struct Hello {
  static constexpr int kFields = 2;
  std::string instruction_set;
  std::vector<std::string> calls;  // their names are what identifies them between hosts
};

// The sender cannot go on.
struct Complaint {
  static constexpr int kFields = 1;
  std::string text;
};

// Messages to a node.

struct Slices {
  static constexpr int kFields = 2;
  uint64_t code = 0;
  uint64_t data = 0;
};

struct Hook {
  static constexpr int kFields = 4;
  std::string function;
  std::string object;
  uint32_t buffer = 0;
  uint32_t length = 0;
};

// Comes once, and holds for every restart.
struct Setup {
  static constexpr int kFields = 5;
  uint32_t variant = 0;
  std::string ipmon;
  bool rolls_back = false;
  std::vector<Hook> hooks;
  std::string build;  // from --variant-exec
};

struct Start {
  static constexpr size_t kLimits = 3;
  static constexpr int kFields = 9;
  Slices leader;
  Slices own;
  uint64_t runtime = 0;  // an offset into the slice
  uint64_t ignored_signals = 0;
  std::vector<uint64_t> limits;  // on the stack, on data and on the address space
  uint32_t seat = 0;
  uint64_t process = 0;
  uint32_t tid = 0;
  Execution execution;
};

struct Cue {
  static constexpr int kFields = 3;
  uint64_t stream = 0;
  uint32_t seat = 0;
  Event event;
};

// Requests, answers and outputs from the leader's IP-MON; see wire.h.
struct Batch {
  static constexpr int kFields = 2;
  uint64_t stream = 0;
  Bytes entries;
};

// To be acknowledged once the follower has agreed with all that came before it in the stream.
struct Mark {
  static constexpr int kFields = 2;
  uint64_t stream = 0;
  uint64_t ticket = 0;
};

// The leader's process is dead. With a stream, others share its memory, so its follower first
// comes as far as it did.
struct End {
  static constexpr int kFields = 2;
  uint64_t process = 0;
  std::optional<uint64_t> stream;
};

struct Close {
  static constexpr int kFields = 1;
  uint64_t stream = 0;
};

// An empty one ends the file.
struct Chunk {
  static constexpr int kFields = 2;
  Bytes digest;
  Bytes data;
};

// The rest of the stream is void, and the memory returns to a checkpoint.
struct Rewind {
  static constexpr int kFields = 2;
  uint64_t stream = 0;
  uint64_t checkpoint = 0;
};

struct Role {
  static constexpr int kFields = 3;
  uint32_t saved_tid = 0;
  uint32_t seat = 0;
  uint32_t tid = 0;
};

// Follows a Rewind that has worked: which thread goes on as which of the checkpoint.
struct Reassign {
  static constexpr int kFields = 2;
  uint64_t stream = 0;
  std::vector<Role> roles;
};

// Messages from a node.

struct Acknowledgement {
  static constexpr int kFields = 2;
  uint64_t stream = 0;
  uint64_t ticket = 0;
};

struct Want {
  static constexpr int kFields = 1;
  Bytes digest;
};

struct Rewound {
  static constexpr int kFields = 2;
  uint64_t stream = 0;
  std::string obstacle;  // empty after a success
};

struct Frame {
  static constexpr int kFields = 7;
  uint64_t address = 0;
  std::string object;
  uint64_t offset = 0;
  std::string function;
  std::string file;
  uint64_t line = 0;
  bool is_inlined = false;
};

struct Side {
  static constexpr int kFields = 3;
  std::string state;
  std::string excerpt;
  std::string meaning;
};

// The follower disagrees. The members are those of a Finding.
struct Verdict {
  enum class Cause : uint8_t { Differs, Performed, Killed, Tampering, Stall, Last = Stall };
  static constexpr int kFields = 16;
  uint64_t stream = 0;
  uint32_t seat = 0;
  Cause cause = Cause::Differs;
  std::string headline;
  std::string call;
  std::optional<std::string> argument;
  std::optional<uint64_t> offset;
  std::string kind;
  std::string hint;
  bool in_process = false;
  bool has_later_events = false;
  Side leader;
  Side own;
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::vector<Frame> backtrace;
};

using Message = std::variant<Hello, Complaint, Setup, Start, Cue, Batch, Mark, End, Close, Chunk,
                             Rewind, Reassign, Acknowledgement, Want, Rewound, Verdict>;

}  // namespace mvee::remote
