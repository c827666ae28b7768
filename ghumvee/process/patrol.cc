#include "ghumvee/process/patrol.h"

#include "ghumvee/process/group.h"
#include "ghumvee/process/held_file.h"

namespace mvee {

using namespace std::chrono_literals;

void Patrol::add(std::weak_ptr<Group> group) {
  const std::lock_guard lock(mutex_);
  groups_.push_back(std::move(group));
}

void Patrol::add(HeldFile& file) {
  const std::lock_guard lock(files_mutex_);
  files_.insert(&file);
  has_files_ = true;
}

void Patrol::remove(HeldFile& file) {
  const std::lock_guard lock(files_mutex_);
  files_.erase(&file);
  has_files_ = !files_.empty();
}

void Patrol::check_groups() {
  std::unique_lock lock(mutex_);
  std::erase_if(groups_, [](const auto& group) { return group.expired(); });
  const std::vector<std::weak_ptr<Group>> groups = groups_;
  lock.unlock();
  for (const std::weak_ptr<Group>& known : groups) {
    if (const std::shared_ptr<Group> group = known.lock()) group->check_block();
  }
}

timespec Patrol::make_round() {
  constexpr Clock::duration kGroupsPeriod = 500ms;
  constexpr Clock::duration kFilesPeriod = 50ms;
  constexpr int kRestPerWork = 100;
  const Clock::time_point now = Clock::now();
  if (now >= groups_due_) {
    check_groups();
    groups_due_ = now + kGroupsPeriod;
  }
  if (has_files_ && now >= files_due_) {
    const std::lock_guard lock(files_mutex_);
    Clock::duration cost{};
    for (HeldFile* file : files_) {
      file->look_after();
      cost += file->cost();
    }
    files_due_ = now + std::max(kFilesPeriod, kRestPerWork * cost);
  }
  static_assert(kGroupsPeriod < 1s);
  const Clock::time_point due = has_files_ ? std::min(groups_due_, files_due_) : groups_due_;
  return {0, std::chrono::nanoseconds(std::max(due, now) - now).count()};
}

bool Patrol::can_afford(Clock::duration cost) {
  constexpr int kShare = 20;
  constexpr Clock::duration kCredit = 40ms;
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  const Clock::time_point paid = std::max(debt_paid_, now) + kShare * cost;
  if (paid > now + kCredit) return false;
  debt_paid_ = paid;
  return true;
}

}  // namespace mvee
