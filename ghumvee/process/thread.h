// One thread of the program: a task in each variant, served by one fiber.
#pragma once

#include <linux/filter.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "ghumvee/process/group.h"
#include "ghumvee/process/process.h"
#include "ghumvee/tracee/task.h"

namespace mvee {

// What the threads of one tracer share.
struct Station {
  explicit Station(Cores& cores) : placement(tracer, cores) {}

  Tracer tracer;
  Placement placement;
};

// A seccomp filter that the program believes it has installed.
struct OwnFilter {
  std::vector<sock_filter> program;
  std::shared_ptr<const OwnFilter> previous;
  size_t total = 0;
  bool is_strict = false;
  // A bit for each call that the whole chain does not allow by its number alone.
  std::array<uint64_t, replication::kCallNumbers / 64> judged{};
};

class Thread : public std::enable_shared_from_this<Thread> {
 public:
  Thread(Run& owner, std::shared_ptr<Process> in, replication::Seat number, Station& home,
         const std::vector<pid_t>& tids);

  [[nodiscard]] unsigned size() const { return run.size(); }
  [[nodiscard]] Task& leader() const { return *tasks[0]; }
  [[nodiscard]] Task& task(unsigned variant) const { return *tasks[variant]; }
  [[nodiscard]] Group& group() const {
    return own_group.group ? *own_group.group : *process->group;
  }
  [[nodiscard]] AddressSpace& space() const { return *process->space; }
  [[nodiscard]] Tracer& tracer() const { return station_->tracer; }
  [[nodiscard]] Station& station() const { return *station_; }
  [[nodiscard]] bool uses_ipmon() const { return leader().ipmon_block != 0; }

  // The call at which all variants have arrived.
  [[nodiscard]] const syscalls::Call& call() const { return *arrivals[0].call; }
  [[nodiscard]] syscalls::Arguments args(unsigned variant = 0) const {
    return task(variant).registers.arguments();
  }
  [[nodiscard]] Memory memory(unsigned variant) const {
    return Memory(task(variant).tid(), leader().tid());
  }
  void set_result(int64_t result) const;
  // Throws Divergence unless the records agree.
  void compare_records() const;
  [[nodiscard]] std::optional<Difference> difference_from(unsigned variant,
                                                          unsigned skipped_arguments = 0) const;
  // Changes code in every variant, at the leader's `address` as each has it.
  void patch(uint64_t address, std::span<const uint8_t> bytes) const;
  // Stores the same value in each variant, at its own `address(variant)`.
  template <class T, class Address>
  bool put_all(Address&& address, const T& value) const {
    bool stored = true;
    for (unsigned v = 0; v < size(); ++v) stored &= task(v).memory().put(address(v), value);
    return stored;
  }

  // A stopped task's registers as the program knows them, even inside IP-MON or a trampoline.
  [[nodiscard]] Registers program_registers(unsigned variant) const;
  void report_gap(const std::string& code, const std::string& path,
                  const std::string& message) const;

  // Lets the others of its group and process go on, and waits until it may act again.
  void release_token();
  void acquire_token();
  // The part of that which concerns threads that run in parallel.
  void enter_monitor();
  void leave_monitor();

  // The calling fiber serves this thread from now on; `leave` ends that.
  void settle(Station& home);
  void leave();
  // These two are for any tracer. An errand runs in the thread's fiber when it is next idle.
  void wake();
  void send_errand(std::function<void(Thread&)> errand);
  void run_errands();
  // Like Tracer::wait, but throws TaskGone if a task has died.
  void wait(Clock::time_point deadline = kNever);

  Run& run;
  std::shared_ptr<Process> process;
  const replication::Seat seat;
  std::vector<std::unique_ptr<Task>> tasks;
  std::vector<Arrival> arrivals;

  OwnGroup own_group;     // if it runs in parallel with the others
  pid_t visible_tid = 0;  // as the program knows it
  uint64_t blocked_signals = 0;
  PerVariant robust_list{};
  PerVariant clear_tid{};
  std::shared_ptr<const OwnFilter> own_filter;
  uint64_t staging = 0;     // the leader's, once it has needed one
  uint64_t seen_pause = 0;  // in a loop that kept other threads waiting
  std::optional<Pinning> pinning;
  std::atomic<bool> awaits_child = false;  // in vfork
  bool wants_own_tracer = false;           // it is the first of a new group
  bool stopped_itself = false;
  bool has_exited = false;            // by itself, while the process goes on
  bool had_unaligned_signal = false;  // a handler ran in each variant where it happened to stand
  std::shared_ptr<void> observer_state;

 private:
  std::mutex mutex_;  // guards the members below against other tracers
  Station* station_;
  Fiber* fiber_ = nullptr;
  std::vector<std::function<void(Thread&)>> errands_;
  std::atomic<bool> has_errands_ = false;
};

}  // namespace mvee
