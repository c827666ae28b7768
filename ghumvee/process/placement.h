// Where tasks run. Waking a task on another core costs several times a whole ptrace stop, so while
// a tracer's threads trap often, it gathers them and itself on one core. When they go back to
// computing it lets them go, so that the variants run in parallel.
#pragma once

#include <sched.h>

#include <atomic>
#include <optional>
#include <unordered_set>
#include <vector>

#include "ghumvee/tracee/tracer.h"

namespace mvee {

class Thread;

// The cores that mvee was given, and how many tracers have gathered on each.
class Cores {
 public:
  Cores();
  [[nodiscard]] const cpu_set_t& allowed() const { return allowed_; }
  std::atomic<int>& load(int core) { return load_[core]; }
  std::optional<int> unused();

 private:
  cpu_set_t allowed_{};
  std::vector<std::atomic<int>> load_;
};

class Placement {
 public:
  Placement(Tracer& tracer, Cores& cores) : tracer_(tracer), cores_(cores) {}
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

  // Once for each call of the thread that has trapped.
  void note_stop(Thread& thread);
  // For a busy server: gathers the thread, on `core` unless there is one already. While held,
  // threads stay gathered although they do not trap.
  void bring(Thread& thread, int core);
  // Moves the followers of the gathered threads to a second core, or back. False if none is free.
  bool split(bool value);
  void hold(bool value) { holders_ += value ? 1 : -1; }
  // For a thread that has inherited its place, or is new to this tracer.
  void adopt(Thread& thread);
  void forget(Thread& thread);
  // Gives every thread its own affinity back, so that the program can see or change it.
  void scatter();

 private:
  void gather(int core);
  void pin(Thread& thread);
  void watch();

  Tracer& tracer_;
  Cores& cores_;
  std::optional<int> core_;
  std::optional<int> followers_core_;
  std::unordered_set<Thread*> pinned_;
  bool watching_ = false;
  int holders_ = 0;
  unsigned recent_ = 0;
  Clock::time_point counting_since_;
};

// A thread's share of this.
struct Pinning {
  int core;
  cpu_set_t own_affinity;
};

cpu_set_t only_core(int core);

}  // namespace mvee
