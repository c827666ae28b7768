// Where each variant of a thread stands, and the ways in which they can disagree.
#pragma once

#include <csignal>
#include <functional>
#include <optional>
#include <string>

#include "ghumvee/process/record.h"

namespace mvee {

struct Finding;

struct Arrival {
  enum class Kind : uint8_t {
    None,  // still running, or waiting in IP-MON
    Call,
    Tsc,
    Fault,
    Spin,    // stopped by the watchdog, or at a trapped `pause`
    Random,  // rdrand, rdseed or rdpid
    Sync,    // before an operation that an agent orders
  };

  Kind kind = Kind::None;
  uint64_t number = 0;  // of a Call; the instruction's length for a trapped Tsc or Spin
  const syscalls::Call* call = nullptr;  // null for a number without a row
  Record record;
  siginfo_t signal{};       // of a Fault
  bool in_process = false;  // the leader made this call in IP-MON, and may have run on since
  // The leader's, if the variants' data differ in a way that is allowed: makes the call with data
  // that discloses nothing, and returns its result.
  std::function<int64_t()> send_instead{};
  // The leader's, if a follower on a node runs on past this place. No other thread and no signal
  // handler may run here, since that follower could only run them later.
  bool is_unmatched = false;
};

// Thrown by whatever finds it. The thread's arrivals tell the rest.
struct Divergence {
  enum class Cause : uint8_t {
    Arrivals,   // different calls, a fault in only some, or different faults
    Arguments,  // see `difference`
    Results,    // a call that each variant ran gave different results
    Output,     // the variant's memory could not take what the leader's call returned
    Stores,     // a mapped file is due stores that differ; see `file`
    Killed,     // the variant was killed from outside
    Tampering,  // the variant misused the monitor's code or buffers
    Heap,       // the variant's heap found a damaged block or a bad pointer
    Stall,      // the variant kept the others waiting beyond --stall-timeout
    Injected,   // by --inject-divergence
  };

  Cause cause;
  unsigned variant;  // the first that disagrees with the leader
  std::optional<Difference> difference{};
  bool effect_performed = false;
  std::string file{};
  uint64_t file_offset = 0;
  // Set if a node has found it. `variant` is then 0, and this tells the rest.
  std::function<void(Finding&)> explain_remote{};
};

}  // namespace mvee
