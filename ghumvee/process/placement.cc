#include "ghumvee/process/placement.h"

#include "ghumvee/process/thread.h"

namespace mvee {
namespace {

// Gathering saves about 150 µs at each rendezvous, and makes the variants compute in turn.
constexpr auto kPeriod = std::chrono::milliseconds(2);
constexpr unsigned kBusy = 6;
constexpr unsigned kQuietPeriods = 2;
constexpr auto kHeldPeriod = std::chrono::milliseconds(20);

void set_affinity(pid_t tid, const cpu_set_t& cores) {
  sched_setaffinity(tid, sizeof cores, &cores);
}

// A follower on the leader's core lets the monitor or the leader finish before it runs, which saves
// switches. Anywhere else it must be able to push a stranger aside, or each call takes a time
// slice.
void set_patience(pid_t follower, bool is_patient) {
  static const bool kIsOrdinary = sched_getscheduler(0) == SCHED_OTHER;
  const sched_param priority{};
  if (kIsOrdinary) sched_setscheduler(follower, is_patient ? SCHED_BATCH : SCHED_OTHER, &priority);
}

}  // namespace

cpu_set_t only_core(int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  return cores;
}

Cores::Cores() : load_(CPU_SETSIZE) { sched_getaffinity(0, sizeof allowed_, &allowed_); }

std::optional<int> Cores::unused() {
  for (int core = 0, left = CPU_COUNT(&allowed_); left > 0; ++core) {
    if (!CPU_ISSET(core, &allowed_)) continue;
    if (load_[core] == 0) return core;
    --left;
  }
  return std::nullopt;
}

Placement::~Placement() {
  if (core_) --cores_.load(*core_);
}

void Placement::note_stop(Thread& thread) {
  if (thread.own_group.group) return;
  if (++recent_ >= kBusy && !core_) {
    const Clock::time_point now = Clock::now();
    if (now - counting_since_ < kPeriod) gather(sched_getcpu());
    counting_since_ = now;
    recent_ = 0;
  }
  if (core_ && (!thread.pinning || thread.pinning->core != *core_)) pin(thread);
}

void Placement::bring(Thread& thread, int core) {
  if (!core_) gather(core);
  if (core_ && (!thread.pinning || thread.pinning->core != *core_)) pin(thread);
}

bool Placement::split(bool value) {
  if (value == followers_core_.has_value()) return true;
  if (followers_core_) --cores_.load(*followers_core_);
  followers_core_ = value && core_ ? cores_.unused() : std::nullopt;
  if (followers_core_) ++cores_.load(*followers_core_);
  if (core_) {
    for (Thread* thread : pinned_) pin(*thread);
  }
  return value == followers_core_.has_value();
}

void Placement::adopt(Thread& thread) {
  if (!thread.pinning) return;
  pinned_.insert(&thread);
  if (!core_) gather(thread.pinning->core);
}

void Placement::forget(Thread& thread) { pinned_.erase(&thread); }

void Placement::gather(int core) {
  if (core < 0 || core >= CPU_SETSIZE || !CPU_ISSET(core, &cores_.allowed())) return;
  if (core_) --cores_.load(*core_);
  core_ = core;
  ++cores_.load(core);
  set_affinity(0, only_core(core));
  if (!std::exchange(watching_, true)) tracer_.start([this] { watch(); });
}

void Placement::pin(Thread& thread) {
  if (!thread.pinning) {
    cpu_set_t own;
    if (sched_getaffinity(thread.leader().tid(), sizeof own, &own) != 0) return;
    if (!CPU_ISSET(*core_, &own)) return;
    thread.pinning = {*core_, own};
  }
  thread.pinning->core = *core_;
  for (const auto& task : thread.tasks) {
    if (task->death()) continue;
    const bool leads = task == thread.tasks[0];
    set_affinity(task->tid(), only_core(leads ? *core_ : followers_core_.value_or(*core_)));
    if (!leads) set_patience(task->tid(), !followers_core_);
  }
  pinned_.insert(&thread);
}

void Placement::scatter() {
  for (Thread* thread : std::exchange(pinned_, {})) {
    for (const auto& task : thread->tasks) {
      if (task->death()) continue;
      const bool leads = task == thread->tasks[0];
      set_affinity(task->tid(), leads ? thread->pinning->own_affinity : cores_.allowed());
      if (!leads) set_patience(task->tid(), false);
    }
    thread->pinning.reset();
  }
  split(false);
  if (core_) {
    --cores_.load(*std::exchange(core_, std::nullopt));
    set_affinity(0, cores_.allowed());
  }
  counting_since_ = Clock::now();
  recent_ = 0;
}

void Placement::watch() {
  for (unsigned crowded = 0, quiet = 0; core_;) {
    recent_ = 0;
    const Clock::time_point end = Clock::now() + (holders_ != 0 ? kHeldPeriod : kPeriod);
    while (Clock::now() < end) tracer_.wait(end);
    if (!core_) break;
    // A tracer that shares its core has had only its share of the time.
    const int sharing = cores_.load(*core_);
    crowded = sharing > 1 ? crowded + 1 : 0;
    // Two quiet periods may be no more than an exec.
    quiet = holders_ == 0 && recent_ * sharing < kBusy ? quiet + 1 : 0;
    if (quiet > kQuietPeriods) {
      scatter();
    } else if (const std::optional<int> free = crowded > 1 ? cores_.unused() : std::nullopt) {
      gather(*free);
    }
  }
  watching_ = false;
}

}  // namespace mvee
