#include "ghumvee/process/record.h"

#include <algorithm>
#include <cstring>

#include "syscalls/codec/inputs.h"

namespace mvee {
namespace {

using replication::Item;

class PieceSink {
 public:
  explicit PieceSink(std::vector<Piece>& pieces) : pieces_(pieces) {}

  void value(uint8_t argument, uint64_t word) { add({{Item::Kind::Value, argument, word}}); }
  void address(uint8_t argument, uint64_t word) { add({{Item::Kind::Address, argument, word}}); }
  void cookie(uint8_t argument, uint64_t word) { add({{Item::Kind::Cookie, argument, word}}); }
  void bytes(uint8_t argument, uint64_t from, uint64_t length) {
    add({{Item::Kind::Bytes, argument, length}, from});
  }
  // More than the kernel accepts in any call, the longest argument list included.
  [[nodiscard]] bool done() const { return pieces_.size() > (size_t{1} << 21); }

 private:
  void add(const Piece& piece) { pieces_.push_back(piece); }
  std::vector<Piece>& pieces_;
};

// Bytes that neither variant can read agree: the kernel will fault on them too.
std::optional<uint64_t> first_differing_byte(const Record& a, const Piece& in_a, const Record& b,
                                             const Piece& in_b) {
  std::array<uint8_t, 64 * 1024> left;
  std::array<uint8_t, 64 * 1024> right;
  for (uint64_t offset = 0; offset < in_a.item.value; offset += left.size()) {
    const size_t left_size = a.read(in_a, offset, left);
    const size_t right_size = b.read(in_b, offset, right);
    const size_t common = std::min(left_size, right_size);
    if (std::memcmp(left.data(), right.data(), common) != 0) {
      return offset + (std::mismatch(left.begin(), left.end(), right.begin()).first - left.begin());
    }
    if (left_size != right_size) return offset + common;
    if (common < left.size()) break;
  }
  return std::nullopt;
}

}  // namespace

Record Record::of_task(const syscalls::Call& call, const syscalls::Arguments& args, Memory memory) {
  Record record;
  record.arguments_ = args;
  record.memory_ = memory;
  record.pieces_.reserve(syscalls::kMaxArguments + 2);
  PieceSink sink(record.pieces_);
  walk_inputs(call, args, memory, sink);
  return record;
}

Record Record::of_entry(std::vector<uint8_t> payload) {
  Record record;
  payload.resize(std::max(payload.size(), sizeof record.arguments_));
  std::memcpy(&record.arguments_, payload.data(), sizeof record.arguments_);
  for (size_t at = sizeof record.arguments_; at + sizeof(Item) <= payload.size();) {
    Item item;
    std::memcpy(&item, &payload[at], sizeof item);
    const size_t room = payload.size() - at - sizeof item;
    if (item.kind > Item::Kind::Bytes || item.argument >= syscalls::kMaxArguments ||
        (item.kind == Item::Kind::Bytes && item.value > room)) {
      break;
    }
    record.pieces_.push_back({item, at + sizeof item});
    at += item.size();
  }
  record.copy_ = std::move(payload);
  return record;
}

size_t Record::read(const Piece& piece, uint64_t offset, std::span<uint8_t> out) const {
  if (piece.item.kind != Item::Kind::Bytes || offset >= piece.item.value) return 0;
  const size_t size = std::min<uint64_t>(out.size(), piece.item.value - offset);
  if (memory_) return memory_->read_some(piece.source + offset, out.data(), size);
  std::memcpy(out.data(), &copy_[piece.source + offset], size);
  return size;
}

std::optional<Difference> first_difference(const Record& leader, const Record& follower,
                                           const ItemsAgree& agree, unsigned skipped) {
  const std::vector<Piece>& ours = leader.pieces();
  const std::vector<Piece>& theirs = follower.pieces();
  const size_t common = std::min(ours.size(), theirs.size());
  for (size_t index = 0; index < common; ++index) {
    const Item& item = ours[index].item;
    if (!agree(item, theirs[index].item)) return Difference{index, item.argument};
    if (item.kind != Item::Kind::Bytes || (skipped >> item.argument & 1) != 0) continue;
    if (const auto offset = first_differing_byte(leader, ours[index], follower, theirs[index])) {
      return Difference{index, item.argument, offset};
    }
  }
  if (ours.size() == theirs.size()) return std::nullopt;
  return Difference{common, (ours.size() > common ? ours : theirs)[common].item.argument};
}

}  // namespace mvee
