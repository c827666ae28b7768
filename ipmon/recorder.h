// The leader's record of a call, which checker.h compares.
#pragma once

#include "ipmon/kernel.h"

namespace mvee::ipmon {

// Writes a canonical record behind an entry.
class Recorder {
 public:
  using Item = replication::Item;
  using Ring = replication::Ring;

  Recorder(const ThreadBlock& thread, replication::Entry& entry, const syscalls::Arguments& args)
      : thread_(thread), payload_(entry.payload()) {
    *reinterpret_cast<syscalls::Arguments*>(payload_) = args;
  }

  void followed(uint64_t pointer) { failed_ |= thread_.hidden_zones.contains(pointer); }
  void value(uint8_t argument, uint64_t word) { add({Item::Kind::Value, argument, word}); }
  void address(uint8_t argument, uint64_t word) { add({Item::Kind::Address, argument, word}); }
  void cookie(uint8_t argument, uint64_t word) { add({Item::Kind::Cookie, argument, word}); }
  void bytes(uint8_t argument, uint64_t from, uint64_t length) {
    failed_ |= length > Ring::kMaxPayload;
    Item* item = add({Item::Kind::Bytes, argument, length});
    if (item != nullptr) failed_ = !ProgramMemory::read(from, item + 1, length);
  }
  [[nodiscard]] bool done() const { return failed_; }
  [[nodiscard]] uint32_t size() const { return size_; }

 private:
  Item* add(const Item& item) {
    failed_ |= size_ + item.size() > Ring::kMaxPayload;
    if (failed_) return nullptr;
    auto* place = reinterpret_cast<Item*>(payload_ + size_);
    *place = item;
    size_ += item.size();
    return place;
  }

  const ThreadBlock& thread_;
  uint8_t* payload_;
  uint32_t size_ = sizeof(syscalls::Arguments);
  bool failed_ = false;
};

}  // namespace mvee::ipmon
