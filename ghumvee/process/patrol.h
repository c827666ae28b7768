// What no call of the program prompts the monitor to look at: whether a group's block is intact,
// and whether a mapped file has stores to take. The main thread makes the rounds.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "ghumvee/tracee/tracer.h"

namespace mvee {

class Group;
class HeldFile;

class Patrol {
 public:
  void add(std::weak_ptr<Group> group);
  void add(HeldFile& file);
  void remove(HeldFile& file);
  [[nodiscard]] bool has_files() const { return has_files_; }

  // Returns the time until the next round is due.
  timespec make_round();

  // Exchanges that nothing demands may take a twentieth of the time. True if one of that cost can
  // be made now.
  bool can_afford(Clock::duration cost);

 private:
  void check_groups();

  std::mutex mutex_;
  std::vector<std::weak_ptr<Group>> groups_;
  Clock::time_point debt_paid_;

  std::mutex files_mutex_;
  std::set<HeldFile*> files_;
  std::atomic<bool> has_files_ = false;

  Clock::time_point groups_due_, files_due_;
};

}  // namespace mvee
