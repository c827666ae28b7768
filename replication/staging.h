// While a call blocks, other threads run. If the kernel filled the program's own buffers meanwhile,
// they could see input in the leader that no follower has yet. So it fills copies, which are
// emptied under the run token. input_copies.h does the same for what the kernel reads.
#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "replication/address_map.h"
#include "syscalls/codec/outputs.h"

namespace mvee::replication {

// A thread's staging area. An output buffer that does not fit into its part is used in place.
inline constexpr uint64_t kStagingSize = uint64_t{4} << 20;
inline constexpr uint64_t kOutputRoom = kStagingSize / 2;
constexpr Range input_area(uint64_t staging) {
  return Range{kOutputRoom, kStagingSize}.shifted(staging);
}

// `Memory` also offers `write`, and `bool move(uint64_t to, uint64_t from, uint64_t size)`.
template <class Memory>
class Staging {
 public:
  Staging(const syscalls::Call& call, const syscalls::Arguments& args, uint64_t area,
          Memory& memory)
      : call_(call), original_(args), staged_(args), used_{area, area}, memory_(memory) {}

  // The other shapes have a size that is not in the row. No call that may block has one.
  static constexpr bool concerns(const syscalls::Argument& argument) {
    if (argument.flow == Flow::In) return false;
    const Shape shape = argument.element.shape;
    if (argument.kind == Kind::Buffer) {
      return shape == Shape::Plain || shape == Shape::AddressLength || shape == Shape::PollEntry;
    }
    return argument.kind == Kind::IoVector || argument.kind == Kind::Message ||
           argument.kind == Kind::Messages || argument.kind == Kind::EpollEvents;
  }

  // Returns the arguments for the kernel. What cannot be read, or begins in read-only memory, is
  // left for the kernel to refuse, which it does before it takes any input.
  const syscalls::Arguments& fill() {
    for (uint8_t index = 0; index < syscalls::kMaxArguments; ++index) {
      if (original_[index] != 0 && concerns(call_.args[index])) stage_argument(index);
    }
    return staged_;
  }

  // Returns the call's result, or -EFAULT if the program's buffers cannot take it.
  int64_t empty(int64_t result) {
    walk_outputs(call_, staged_, result, memory_, *this);
    return failed_ ? -EFAULT : result;
  }

  // The sink for walk_outputs. Inlined there, it draws false warnings from GCC 12.
  [[gnu::noinline]] void span(uint8_t index, uint64_t address, uint64_t filled,
                              uint64_t /*capacity*/) {
    const uint64_t offset = address - staged_[index];
    if (offset >= sizes_[index]) {
      if (used_.contains(address)) scatter(address, filled);
    } else if (call_.args[index].element.shape == Shape::PollEntry) {
      merge_returned_events(original_[index], address, sizes_[index]);
    } else {
      const uint64_t size = std::min(filled, sizes_[index] - offset);
      failed_ |= !memory_.move(original_[index] + offset, address, size);
    }
  }

 private:
  using Kind = syscalls::Kind;
  using Flow = syscalls::Flow;
  using Shape = syscalls::Shape;
  using IoVector = syscalls::abi::IoVector;
  using Header = syscalls::abi::MessageHeader;

  // Lies kAlignment bytes before the copy of what a vector or a header points to.
  struct Label {
    IoVector copy;
    IoVector only_part;  // for what no vector describes
    Range parts;         // the vector that says where the bytes belong
  };
  static constexpr uint64_t kAlignment = 64;
  static_assert(sizeof(Label) <= kAlignment);

  [[nodiscard]] uint64_t room() const { return kOutputRoom - used_.size(); }

  bool is_writable(uint64_t address) { return memory_.move(address, address, 1); }

  // TCP then counts bytes that it discards, so what a copy held before would reach the program.
  [[nodiscard]] bool may_discard() const {
    const bool receives =
        call_.number == SYS_recvfrom || call_.number == SYS_recvmsg || call_.number == SYS_recvmmsg;
    return receives && (original_[call_.number == SYS_recvmsg ? 2 : 3] & MSG_TRUNC) != 0;
  }

  uint64_t take(uint64_t size) {
    if (size == 0 || size > room()) return 0;
    const uint64_t address = used_.end;
    used_.end += align_up(size, kAlignment);
    return address;
  }

  void stage_argument(uint8_t index) {
    namespace codec = syscalls::codec;
    const syscalls::Argument& argument = call_.args[index];
    const uint64_t count = codec::scalar(call_, original_, argument.count_argument);
    if (argument.kind == Kind::Buffer) {
      // An output that is copied back whole may have been filled only in part.
      stage_buffer(
          index,
          codec::byte_length(argument, codec::element_count(call_, argument, original_, memory_)),
          argument.flow == Flow::Out && argument.fill == syscalls::Fill::Result && !may_discard());
    } else if (argument.kind == Kind::EpollEvents) {
      stage_buffer(index, count * syscalls::abi::kEpollEventSize, true);
    } else if (argument.kind == Kind::Message) {
      stage_messages(index, 1, sizeof(Header));
    } else if (argument.kind == Kind::Messages) {
      stage_messages(index, codec::within_limit(argument, count),
                     sizeof(syscalls::abi::MultiMessageHeader));
    } else {
      stage_vector(staged_[index], staged_[argument.count_argument], count);
    }
  }

  void stage_buffer(uint8_t index, uint64_t size, bool is_overwritten) {
    const uint64_t copy = is_writable(original_[index]) ? take(size) : 0;
    if (copy == 0 || (!is_overwritten && !memory_.move(copy, original_[index], size))) return;
    staged_[index] = copy;
    sizes_[index] = size;
  }

  void stage_messages(uint8_t index, uint64_t count, uint64_t stride) {
    stage_buffer(index, count * stride, false);
    Header header;
    for (uint64_t at = staged_[index]; at < staged_[index] + sizes_[index]; at += stride) {
      if (!memory_.read(at, &header, sizeof header)) return;
      const auto name_length = static_cast<uint32_t>(header.name_length);
      stage_part(header.name, std::min<uint64_t>(name_length, syscalls::abi::kSocketAddressMax));
      stage_part(header.control, header.control_length);
      stage_vector(header.vectors, header.vector_count, header.vector_count);
      memory_.write(at, &header, sizeof header);
    }
  }

  // Returns the label's address, or 0.
  uint64_t take_labelled(IoVector whole, Range parts) {
    const uint64_t at = whole.length == 0 || whole.length > room() ? 0 : take(sizeof(Label));
    const uint64_t copy = at == 0 ? 0 : take(whole.length);
    if (parts.size() == 0) parts = Range{0, sizeof whole}.shifted(at + offsetof(Label, only_part));
    const Label label{{copy, whole.length}, whole, parts};
    return copy != 0 && memory_.write(at, &label, sizeof label) ? at : 0;
  }

  // The kernel leaves the padding between control messages as it is.
  void stage_part(uint64_t& address, uint64_t size) {
    const uint64_t label =
        address != 0 && is_writable(address) ? take_labelled({address, size}, {}) : 0;
    if (label != 0 && memory_.move(label + kAlignment, address, size)) {
      address = label + kAlignment;
    }
  }

  // Puts a vector with one entry in the place of `vectors`.
  void stage_vector(uint64_t& vectors, uint64_t& staged_count, uint64_t count) {
    if (count > syscalls::abi::kIoVectorMax) return;
    const Range parts = Range{0, count * sizeof(IoVector)}.shifted(vectors);
    uint64_t size = 0;
    IoVector part;
    for (uint64_t at = parts.start; at != parts.end; at += sizeof part) {
      if (!memory_.read(at, &part, sizeof part) || part.length > room() - size) return;
      if (size == 0 && part.length != 0 && !is_writable(part.base)) return;
      size += part.length;
    }
    const uint64_t label = take_labelled({0, size}, parts);
    if (label == 0 || (may_discard() && !gather(Range{0, size}.shifted(label + kAlignment), parts)))
      return;
    vectors = label + offsetof(Label, copy);
    staged_count = 1;
  }

  bool gather(Range to, Range parts) {
    IoVector part;
    for (uint64_t at = parts.start; at != parts.end; at += sizeof part) {
      if (!memory_.read(at, &part, sizeof part) || part.length > to.size() ||
          !memory_.move(to.start, part.base, part.length)) {
        return false;
      }
      to.start += part.length;
    }
    return true;
  }

  void scatter(uint64_t from, uint64_t filled) {
    Label label{};
    failed_ |= !memory_.read(from - kAlignment, &label, sizeof label);
    IoVector part{};
    for (uint64_t at = label.parts.start; at < label.parts.end && filled != 0 && !failed_;
         at += sizeof part) {
      failed_ = !memory_.read(at, &part, sizeof part);
      const uint64_t size = std::min(filled, part.length);
      failed_ = failed_ || !memory_.move(part.base, from, size);
      from += size;
      filled -= size;
    }
  }

  // Another thread may have changed the other fields, for the next poll.
  void merge_returned_events(uint64_t to, uint64_t from, uint64_t size) {
    std::array<syscalls::abi::PollEntry, 64> own;
    std::array<syscalls::abi::PollEntry, 64> copies;
    for (uint64_t done = 0; done < size && !failed_; done += sizeof own) {
      const uint64_t part = std::min<uint64_t>(size - done, sizeof own);
      failed_ = !memory_.read(to + done, own.data(), part) ||
                !memory_.read(from + done, copies.data(), part);
      for (uint64_t index = 0; index < part / sizeof own[0] && !failed_; ++index) {
        own[index].returned_events = copies[index].returned_events;
      }
      failed_ = failed_ || !memory_.write(to + done, own.data(), part);
    }
  }

  const syscalls::Call& call_;
  const syscalls::Arguments& original_;
  syscalls::Arguments staged_;
  syscalls::Arguments sizes_{};
  Range used_;
  Memory& memory_;
  bool failed_ = false;
};

}  // namespace mvee::replication
