// A follower's side: check the call against the leader's record, and take the leader's results.
#include "ipmon/checker.h"
#include "ipmon/log_reader.h"
#include "ipmon/roles.h"
#include "replication/epoll.h"
#include "syscalls/codec/outputs.h"

namespace mvee::ipmon {
namespace {

using replication::Entry;
using syscalls::Arguments;
using syscalls::Call;

class Follower {
 public:
  explicit Follower(ThreadBlock& thread) : thread_(thread), log_(thread) {}

  bool run(const Call* call, uint64_t number, const Arguments& args, int64_t& result) {
    const Entry& request = log_.await_entry();
    if (request.kind != Entry::Kind::Call || static_cast<uint64_t>(request.value) != number) {
      return false;
    }
    if (!is_call_in(request, thread_, call, args)) return false;
    if ((request.flags & Entry::kLastOfTurn) != 0) {
      log_.consume_last_of_turn(request);
    } else {
      log_.consume(request);
    }

    const Entry& answer = log_.await_own_entry();
    if (answer.kind != Entry::Kind::Result) return false;
    // On a node, GHUMVEE has no leader to ask what became of the call.
    if (answer.flags != 0 && thread_.has_remote_leader) return false;
    result = answer.value;
    const uint8_t flags = answer.flags;
    const uint32_t slot = answer.extra;
    log_.consume(answer);
    if (call != nullptr && flags != Entry::kNotRun) {
      walk_outputs(*call, args, result, memory_, *this);
      replication::EpollTable& table = thread_.process->epoll;
      if (replication::registers_epoll_data(*call) && result == 0) {
        remember_epoll_data(table, thread_.variant, slot, args, memory_);
      }
      if (replication::returns_epoll_data(*call)) {
        restore_epoll_data(table, thread_.variant, args, result, memory_);
      }
    }
    return flags == 0 && !failed_;
  }

  // The sink for walk_outputs.
  void span(uint8_t /*argument*/, uint64_t address, uint64_t /*filled*/, uint64_t capacity) {
    for (bool more = true; more && !failed_;) {
      const Entry& entry = log_.await_entry();
      const uint64_t size = entry.payload_size < capacity ? entry.payload_size : capacity;
      failed_ = entry.kind != Entry::Kind::Output ||
                (size != 0 && !ProgramMemory::write(address, entry.payload(), size));
      address += size;
      capacity -= size;
      more = entry.value != 0;
      if (!failed_) log_.consume(entry);
    }
  }

 private:
  ThreadBlock& thread_;
  LogReader log_;
  ProgramMemory memory_;
  bool failed_ = false;
};

}  // namespace

bool follow(ThreadBlock& thread, uint64_t number, const Arguments& args, int64_t& result) {
  const Call* call = find_relaxed_call(number, args);
  if (call == nullptr && number != replication::kReadTsc) return false;
  return Follower(thread).run(call, number, args, result);
}

}  // namespace mvee::ipmon
