#include "ghumvee/process/run.h"

#include "ghumvee/arch/processor.h"
#include "ghumvee/base/folders.h"
#include "ghumvee/base/random.h"
#include "ghumvee/tracee/time_stamps.h"
#include "loader/plan/twins.h"

namespace mvee {

using replication::Seat;

uint64_t raw_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

namespace {

// An installed runtime comes first, since it was built from the same sources as this mvee.
std::string find_stand_ins() {
  std::string installed = own_folder() + "/../lib/mvee/runtime/replaces";
  if (access(installed.c_str(), F_OK) == 0) return installed;
  const std::optional<std::string> cache = user_folder("XDG_CACHE_HOME", ".cache");
  return cache ? *cache + "/runtime/replaces" : "";
}

Settings with_environment(Settings settings) {
  settings.stand_ins = find_stand_ins();
  settings.disable_agent = getenv("MVEE_TEST_DISABLE_AGENT") != nullptr;
  if (!can_exchange_gs()) settings.share_gs = false;
  if (settings.share_gs) settings.threads = ThreadMode::Serial;
  return settings;
}

}  // namespace

Run::Run(const Settings& chosen, Observer& watcher)
    : settings(with_environment(chosen)), observer(watcher) {
  start_ticks_ = read_time_stamp();
  start_time_ = raw_time();
  draw_variants();
}

void Run::renew() {
  const std::lock_guard lock(mutex_);
  variants.clear();
  draw_variants();
  first_process_ = 0;
  outcome_.first_status.reset();
  outcome_.diverged = outcome_.stalled = false;
}

void Run::draw_variants() {
  uint64_t runtime =
      loader::draw_place(replication::zone::kRuntime, loader::Runtime::kSize, secret_random);
  if (settings.match_hashes) runtime = loader::twin_place(runtime);
  auto maps = loader::draw_slices(settings.layout, settings.variants, secret_random);
  if (settings.match_hashes) maps[1].code = maps[0].code + loader::kTwinDistance;
  for (const auto& map : maps) {
    // Neither 0 nor all ones, which is what the upper half of an int usually holds.
    const auto key = static_cast<uint32_t>(secret_random() % (UINT32_MAX - 1) + 1);
    variants.push_back({map, {map.at(runtime)}, key});
  }
}

uint64_t Run::tsc_scale() {
  const std::lock_guard lock(mutex_);
  if (tsc_scale_ == 0) {
    const unsigned __int128 ticks = read_time_stamp() - start_ticks_;
    tsc_scale_ = static_cast<uint64_t>((ticks << 32) / (raw_time() - start_time_));
  }
  return tsc_scale_;
}

Seat Run::take_seat() {
  const std::lock_guard lock(mutex_);
  if (!free_seats_.empty()) return free_seats_.extract(free_seats_.begin()).value();
  return next_seat_ < replication::kMaxSeats ? next_seat_++ : replication::kNobody;
}

void Run::free_seat(Seat seat) {
  const std::lock_guard lock(mutex_);
  free_seats_.insert(seat);
}

void Run::process_started(pid_t pid) {
  const std::lock_guard lock(mutex_);
  if (first_process_ == 0) first_process_ = pid;
  processes_.insert(pid);
}

void Run::process_ended(pid_t pid, int status) {
  {
    const std::lock_guard lock(mutex_);
    if (pid == first_process_ && !outcome_.first_status) outcome_.first_status = status;
    processes_.extract(pid);
  }
  on_process_end();
}

std::vector<pid_t> Run::processes() const {
  const std::lock_guard lock(mutex_);
  return {processes_.begin(), processes_.end()};
}

bool Run::monitors(pid_t pid) const {
  const std::lock_guard lock(mutex_);
  return processes_.contains(pid);
}

void Run::thread_started(Thread& thread) {
  const std::lock_guard lock(mutex_);
  threads_.insert(&thread);
}

void Run::thread_ended(Thread& thread) {
  const std::lock_guard lock(mutex_);
  threads_.erase(&thread);
}

void Run::for_each_thread(const std::function<void(Thread&)>& action) const {
  const std::lock_guard lock(mutex_);
  for (Thread* thread : threads_) action(*thread);
}

void Run::update_outcome(const std::function<void(Outcome&)>& change) {
  const std::lock_guard lock(mutex_);
  change(outcome_);
}

Outcome Run::outcome() const {
  const std::lock_guard lock(mutex_);
  return outcome_;
}

}  // namespace mvee
