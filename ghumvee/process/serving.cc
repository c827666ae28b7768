#include "ghumvee/process/serving.h"

#include "ghumvee/process/deferred.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;

constexpr auto kPeriod = 10ms;
constexpr unsigned kBusy = 50;  // calls on sockets in a period
constexpr unsigned kQuietPeriods = 3;
constexpr unsigned kPeriodsPerWeighing = 4;

class ServerWatch {
 public:
  explicit ServerWatch(Thread& thread)
      : run_(thread.run),
        station_(thread.station()),
        group_(thread.process->group),
        may_defer_(run_.readers_end() > 1 && run_.settings.ipmon == syscalls::Level::Full &&
                   run_.settings.policy != replication::Policy::Comprehensive &&
                   can_send_deferred_writes(thread)) {}

  void run() {
    replication::GroupBlock& block = *group_->block;
    for (unsigned quiet = 0; group_->is_alive() && group_->latest() == group_;) {
      const uint32_t calls = block.socket_calls;
      const Clock::time_point end = Clock::now() + kPeriod;
      while (Clock::now() < end) station_.tracer.wait(end);
      quiet = block.socket_calls - calls < kBusy ? quiet + 1 : 0;
      if (quiet >= kQuietPeriods) set_gathered(false);
      if (quiet > 0) group_->send_left_writes();
      if (quiet > kQuietPeriods && block.queue_state == replication::QueueState::Empty) break;
      if (quiet == 0) gather();
    }
    set_gathered(false);
    block.is_serving = 0;
  }

 private:
  void set_gathered(bool value) {
    if (std::exchange(is_gathered_, value) == value) return;
    group_->block->defers_writes = value && may_defer_ ? 1 : 0;
    station_.placement.hold(value);
    station_.placement.split(false);
    periods_ = 0;
    split_until_.reset();
  }

  void gather() {
    set_gathered(true);
    std::set<pid_t> leaders, followers;
    run_.for_each_thread([&](Thread& thread) {
      if (&thread.station() != &station_ || &thread.group() != group_.get() || thread.has_exited)
        return;
      station_.placement.bring(thread, static_cast<int>(group_->block->leader_cpu.load()));
      leaders.insert(thread.process->pid());
      followers.insert(thread.process->pids.begin() + 1, thread.process->pids.end());
    });
    if (split_until_) {
      // Followers on another core spin, so they can be weighed only while they are back.
      if (Clock::now() > *split_until_) set_gathered(false);
      return;
    }
    if (periods_++ % kPeriodsPerWeighing != 0) return;
    const Clock::duration leading = time_used_by(leaders);
    const Clock::duration following = time_used_by(followers);
    const Clock::duration elapsed = Clock::now() - std::exchange(weighed_, Clock::now());
    // If the core is full and the followers take a good part of it, they are better off on another.
    if (periods_ > 1 && 4 * (leading + following) > 3 * elapsed && 3 * following > leading &&
        station_.placement.split(true)) {
      split_until_ = Clock::now() + 2s;
    }
  }

  // Since the last time.
  Clock::duration time_used_by(const std::set<pid_t>& processes) {
    Clock::duration total{};
    if (used_.size() > 4 * run_.size() * processes.size()) used_.clear();
    for (const pid_t pid : processes) {
      clockid_t clock{};
      timespec time{};
      if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) continue;
      const Clock::duration now =
          std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
      total += now - std::exchange(used_.try_emplace(pid, now).first->second, now);
    }
    return total;
  }

  Run& run_;
  Station& station_;
  std::shared_ptr<Group> group_;
  bool may_defer_;
  bool is_gathered_ = false;
  unsigned periods_ = 0;
  Clock::time_point weighed_;
  std::optional<Clock::time_point> split_until_;
  std::map<pid_t, Clock::duration> used_;
};

}  // namespace

void note_server(Thread& thread) {
  if (thread.own_group.group || thread.group().block->is_serving.exchange(1) != 0) return;
  thread.tracer().start([watch = ServerWatch(thread)]() mutable { watch.run(); });
}

}  // namespace mvee
