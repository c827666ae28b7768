// One variant's call in canonical form, and how two of them differ.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ghumvee/tracee/memory.h"
#include "replication/log.h"

namespace mvee {

struct Piece {
  replication::Item item;
  uint64_t source = 0;  // where the contents of Bytes lie
};

// Bytes stay in the variant until they are read, so no length makes the monitor allocate.
class Record {
 public:
  Record() = default;
  // Reading is valid for as long as the task stays stopped.
  static Record of_task(const syscalls::Call& call, const syscalls::Arguments& args, Memory memory);
  // From the payload of a Call entry, which may hold anything.
  static Record of_entry(std::vector<uint8_t> payload);

  [[nodiscard]] const syscalls::Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
  // Stops at the end of the piece, or at a fault.
  size_t read(const Piece& piece, uint64_t offset, std::span<uint8_t> out) const;

  // For what a handler compares beyond the row.
  void add(replication::Item::Kind kind, uint8_t argument, uint64_t value) {
    pieces_.push_back({{kind, argument, value}});
  }
  void add_bytes(uint8_t argument, uint64_t source, uint64_t length) {
    pieces_.push_back({{replication::Item::Kind::Bytes, argument, length}, source});
  }
  void drop_last(size_t count) { pieces_.resize(pieces_.size() - count); }

 private:
  syscalls::Arguments arguments_{};
  std::vector<Piece> pieces_;
  std::optional<Memory> memory_;
  std::vector<uint8_t> copy_;
};

struct Difference {
  size_t piece = 0;  // the same in both records, though one may end before it
  uint8_t argument = 0;
  std::optional<uint64_t> offset;  // within the piece, if the contents of Bytes differ
};

using ItemsAgree = std::function<bool(const replication::Item&, const replication::Item&)>;

// Arguments in the bit set `skipped` have only their lengths compared.
std::optional<Difference> first_difference(const Record& leader, const Record& follower,
                                           const ItemsAgree& agree, unsigned skipped = 0);

}  // namespace mvee
