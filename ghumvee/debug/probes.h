// --break, --hardware-break and --watch: log a backtrace, and let the program go on unchanged.
//
// Where the probes lie follows from which objects are mapped, so nothing is kept for a process: a
// forked child and a library that is loaded later need no bookkeeping. A software breakpoint is a
// trapping instruction. Stepping over it is free of races, since in each variant only one thread of
// a group runs.
#pragma once

#include <map>
#include <mutex>

#include "ghumvee/debug/event_log.h"
#include "ghumvee/debug/options.h"
#include "ghumvee/image/location.h"

namespace mvee {

// What one debug register is set to.
struct DebugSlot {
  uint64_t address = 0;  // the leader's
  uint64_t size = 1;
  const Probe* probe = nullptr;

  bool operator==(const DebugSlot&) const = default;
};

// A thread's, for each variant.
using DebugSlots = std::array<std::vector<DebugSlot>, replication::kMaxVariants>;

class Probes {
 public:
  Probes(std::vector<Probe> probes, image::Symbolizer& symbolizer, EventLog& log);

  [[nodiscard]] bool empty() const { return probes_.empty(); }
  [[nodiscard]] bool uses_hardware() const { return uses_hardware_; }

  void plant_breakpoints(Thread& thread, const CodeMapping& mapping);
  // Brings the debug registers of a stopped task in line with what is mapped.
  void set_debug_registers(Thread& thread, unsigned variant, DebugSlots& slots);
  // As Observer::claim_trap.
  bool claim_trap(Thread& thread, unsigned variant, const siginfo_t& signal,
                  const DebugSlots& slots);

  // Throws Failure for a location that the first program lacks and no library can supply.
  void check_first_program(const Thread& thread);
  // At the end of the run.
  void warn_of_unmatched();

 private:
  struct Point {
    const Probe* probe;
    image::Target target;
  };

  const std::vector<Point>& points_in(const CodeMapping& mapping);
  std::vector<DebugSlot> wanted_slots(const AddressSpace& space);
  bool claim_breakpoint(Thread& thread, unsigned variant, const DebugSlots& slots);
  bool log_hardware_hits(Thread& thread, unsigned variant, const DebugSlots& slots);
  void warn_once(const Probe& probe, const std::string& problem);

  const std::vector<Probe> probes_;
  bool uses_hardware_;
  image::Symbolizer& symbolizer_;
  EventLog& log_;
  std::recursive_mutex mutex_;
  std::map<const image::Object*, std::vector<Point>> points_;
  std::set<const Probe*> matched_;
  std::set<std::string> warnings_;
};

}  // namespace mvee
