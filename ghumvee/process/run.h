// What all processes of one run share. Any tracer may use it.
#pragma once

#include <sched.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "ghumvee/policy/settings.h"
#include "ghumvee/process/code_cache.h"
#include "ghumvee/process/counterparts.h"
#include "ghumvee/process/observer.h"
#include "ghumvee/process/own_files.h"
#include "ghumvee/process/patrol.h"
#include "ghumvee/process/placement.h"
#include "ghumvee/process/shadows.h"
#include "ghumvee/process/signal_relay.h"
#include "loader/stub/stub.h"
#include "replication/token.h"

namespace mvee {

class Nodes;
class Origin;

// What is fixed for one variant for the whole run.
struct Variant {
  replication::AddressMap map;
  loader::Runtime runtime;
  uint32_t key = 0;
  std::string build;  // its path, under --variant-exec
};

struct CallCounts {
  std::array<uint64_t, replication::kCallNumbers> monitored{};
  std::array<uint64_t, replication::kCallNumbers> in_process{};
  uint64_t deferred = 0;  // of those
};

// Each is set only if it has held for every process.
struct Hardening {
  bool protection_keys = false;
  bool kernel_patch = false;
  bool hidden_gs = false;
};

struct Outcome {
  std::optional<int> first_status;          // as from waitpid
  std::optional<int> failure;               // one of mvee's own exit statuses
  ThreadMode threads = ThreadMode::Serial;  // of the first program
  bool diverged = false;
  bool stalled = false;
  CallCounts calls;
  std::optional<Hardening> hardening;  // none without IP-MON
};

class Run {
 public:
  Run(const Settings& chosen, Observer& watcher);

  // For a restart, once every process has ended: new slices and keys, and no verdict.
  void renew();

  // The variants on this host.
  [[nodiscard]] unsigned size() const { return settings.variants - settings.remote_variants; }
  // One more than the last reader of a log. All remote followers together count as one.
  [[nodiscard]] unsigned readers_end() const { return size() + (nodes != nullptr ? 1 : 0); }
  [[nodiscard]] bool uses_ipmon() const {
    return settings.widest_level() != syscalls::Level::Off || settings.demands_agents();
  }
  // One of the leader's addresses, as `variant` has it.
  [[nodiscard]] uint64_t translate(uint64_t address, unsigned variant) const {
    return variants[0].map.translate(address, variants[variant].map);
  }
  uint64_t tsc_scale();

  // kNobody when there are too many threads.
  replication::Seat take_seat();
  void free_seat(replication::Seat seat);

  // By the leader's pid.
  void process_started(pid_t pid);
  void process_ended(pid_t pid, int status);
  [[nodiscard]] std::vector<pid_t> processes() const;
  [[nodiscard]] bool monitors(pid_t pid) const;
  [[nodiscard]] pid_t first_process() const { return first_process_; }

  // Threads that have a fiber. `action` runs under a lock, and may only wake them or leave errands.
  void thread_started(Thread& thread);
  void thread_ended(Thread& thread);
  void for_each_thread(const std::function<void(Thread&)>& action) const;

  void update_outcome(const std::function<void(Outcome&)>& change);
  [[nodiscard]] Outcome outcome() const;

  const Settings settings;
  Observer& observer;
  Nodes* nodes = nullptr;         // with --remote
  Origin* origin = nullptr;       // on a node
  std::vector<Variant> variants;  // remote ones too
  CodeCache code{settings.keeps_offsets() ? image::Seeds::Narrowed : image::Seeds::Dropped};
  Counterparts counterparts;
  std::vector<std::atomic<bool>> hook_matched =
      std::vector<std::atomic<bool>>(settings.hooks.size());
  Shadows shadows;
  Patrol patrol;
  const std::set<FileId> own_files = find_own_files();
  SignalRelay relay;
  Cores cores;
  // Any tracer calls these. The first wakes the main thread, also when the patrol gets a file.
  std::function<void()> on_process_end;
  std::function<void(int signal)> on_job_stop;  // of the first process
  // Gives a new thread a fiber, which begins with `prepare`.
  std::function<void(std::shared_ptr<Thread>, std::function<void(Thread&)> prepare)> serve;

 private:
  void draw_variants();

  mutable std::mutex mutex_;
  std::set<replication::Seat> free_seats_;
  replication::Seat next_seat_ = 0;
  std::multiset<pid_t> processes_;
  std::set<Thread*> threads_;
  std::atomic<pid_t> first_process_ = 0;
  Outcome outcome_;
  uint64_t start_ticks_;
  uint64_t start_time_;
  uint64_t tsc_scale_ = 0;
};

// CLOCK_MONOTONIC_RAW, in nanoseconds.
uint64_t raw_time();

}  // namespace mvee
