// What a thread did last. Calls through GHUMVEE are noted as they happen, in a few words each;
// those through IP-MON are read back from the group's log only when somebody asks.
#pragma once

#include <array>
#include <optional>

#include "ghumvee/debug/text.h"
#include "ghumvee/process/thread.h"

namespace mvee {

class History {
 public:
  static constexpr size_t kLength = 6;

  explicit History(const Thread& thread);

  void note_call(const Thread& thread);
  void note_result(int64_t result) { calls_[(count_ - 1) % kLength].result = result; }
  // Between the two: the tasks' registers are the program's, even if the leader is in the kernel.
  [[nodiscard]] bool is_in_call() const {
    return count_ != 0 && !calls_[(count_ - 1) % kLength].result;
  }

  // The calls that were completed before that position of the log, oldest first.
  [[nodiscard]] Lines before(const Thread& thread, uint64_t position) const;

 private:
  // A thread changes logs when its group merges with another.
  struct LogPlace {
    const Group* group = nullptr;
    uint64_t position = 0;
    [[nodiscard]] uint64_t in(const Group& present) const {
      return group == &present ? position : 0;
    }
  };
  struct Trapped {
    uint64_t number = 0;
    syscalls::Arguments arguments{};
    std::optional<int64_t> result;
    LogPlace place;
  };

  LogPlace birth_;
  std::array<Trapped, kLength> calls_;
  size_t count_ = 0;
};

// The last entries of the replication buffer, and where each follower stands in it.
Lines dump_replication_buffer(const Thread& thread);

// Whether the leader has begun a call with an outside effect from that position on.
bool has_effect_since(const Group& group, uint64_t position);

}  // namespace mvee
