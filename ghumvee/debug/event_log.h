// --log: every call, signal and breakpoint, as text or as JSON Lines. Any tracer may use it.
#pragma once

#include <map>
#include <mutex>

#include "ghumvee/debug/event.h"

namespace mvee {

class EventLog {
 public:
  // Until a file is opened, what is added goes to stderr.
  EventLog();
  void open(const std::string& path);

  // Whether calls and signals are wanted.
  [[nodiscard]] bool has_file() const { return static_cast<bool>(file_); }

  // After all that IP-MON has done in the thread's group.
  void add(const Thread& thread, Event event);
  // The call at which the variants have arrived. Its inputs must be read before it runs.
  static Event begin_call(const Thread& thread);
  void finish_call(const Thread& thread, Event event);

  void add_entry(const Group& group, pid_t tid, const replication::Entry& entry,
                 std::span<const uint8_t> payload);
  // Logs the call that the thread has begun in IP-MON, if it will never return.
  void abandon(const Thread& thread);
  // Why the file ends early, for the first who asks. It has been said on stderr.
  std::optional<std::string> take_failure();

 private:
  void write(const Event& event);
  void flush(const Group& group);

  Descriptor file_;
  bool is_json_ = false;
  uint64_t start_;
  std::mutex mutex_;
  bool has_failed_ = false;
  std::optional<std::string> failure_;
  std::map<std::pair<const Group*, replication::Seat>, Event> begun_;
  std::map<const Group*, Event> finished_;  // whose outputs follow its result in the group's log
};

}  // namespace mvee
