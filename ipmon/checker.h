// Comparing a call with the leader's record of one.
#pragma once

#include "ipmon/kernel.h"
#include "ipmon/roles.h"
#include "syscalls/codec/inputs.h"

namespace mvee::ipmon {

// Compares a canonical record with the leader's as it is made.
class Checker {
 public:
  using Entry = replication::Entry;
  using Item = replication::Item;

  Checker(const ThreadBlock& thread, const Entry& entry)
      : thread_(thread),
        next_(entry.payload() + sizeof(syscalls::Arguments)),
        end_(entry.payload() + entry.payload_size) {}

  // The leader checks its own copies, which do lie in its hidden zone.
  void followed(uint64_t pointer) {
    differs_ |= !thread_.leads() && thread_.hidden_zones.contains(pointer);
  }
  void value(uint8_t argument, uint64_t word) { check({Item::Kind::Value, argument, word}); }
  void address(uint8_t argument, uint64_t word) { check({Item::Kind::Address, argument, word}); }
  void cookie(uint8_t argument, uint64_t word) { check({Item::Kind::Cookie, argument, word}); }
  void bytes(uint8_t argument, uint64_t from, uint64_t length) {
    const Item* leader = check({Item::Kind::Bytes, argument, length});
    if (leader != nullptr) differs_ = ipmon_compare(leader + 1, pointer_to(from), length) != 0;
  }
  [[nodiscard]] bool done() const { return differs_; }
  [[nodiscard]] bool agreed() const { return !differs_ && next_ == end_; }

 private:
  const Item* check(const Item& own) {
    const auto* leader = reinterpret_cast<const Item*>(next_);
    differs_ = differs_ || next_ >= end_ ||
               !replication::agrees(thread_.leader_map, *leader, thread_.own_map, own);
    if (differs_) return nullptr;
    next_ += own.size();
    return leader;
  }

  const ThreadBlock& thread_;
  const uint8_t* next_;
  const uint8_t* end_;
  bool differs_ = false;
};

// `call` is null for `rdtsc`.
inline bool is_call_in(const replication::Entry& request, const ThreadBlock& thread,
                       const syscalls::Call* call, syscalls::Arguments args) {
  Checker checker(thread, request);
  ProgramMemory memory;
  if ((request.flags & replication::Entry::kTolerated) != 0) args[1] = 0;
  if (call != nullptr && has_arguments(*call)) walk_inputs(*call, args, memory, checker);
  return checker.agreed();
}

}  // namespace mvee::ipmon
