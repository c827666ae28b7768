#include "ghumvee/image/atomics.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <vector>

#include "ghumvee/image/encoding.h"
#include "syncagents/protocol/slots.h"

namespace mvee::image {
namespace {

constexpr uint8_t kLockPrefix = 0xf0;
constexpr uint8_t kFsPrefix = 0x64;
constexpr uint8_t kXchgByte = 0x86;
constexpr uint8_t kXchgWord = 0x87;
// Far more than one operation takes, even unoptimised.
constexpr size_t kMaxOrderedInstructions = 256;

bool has_note(const Object& object, uint32_t type) {
  using namespace std::string_view_literals;
  constexpr std::string_view kName = MVEE_NOTE_NAME "\0"sv;
  for (const Section& section : object.layout().sections) {
    if (section.type != SHT_NOTE) continue;
    for (ByteReader reader(section.bytes); const auto note = read_note(reader);) {
      if (note->type == type && as_text(note->name) == kName) return true;
    }
  }
  return false;
}

bool is_dynamic_loader(const Object& object) {
  return std::ranges::any_of(object.symbols().all(),
                             [](const Symbol& symbol) { return symbol.name == "_rtld_global"; });
}

bool contains(Bytes code, uint8_t byte) {
  return !code.empty() && std::memchr(code.data(), byte, code.size()) != nullptr;
}

bool has_prefix(Bytes code, const Encoding& e, uint8_t prefix) {
  return contains(code.first(e.opcode_offset), prefix);
}

// With any other instruction the prefix faults, so such bytes are data.
bool is_lockable(const Encoding& e) {
  const bool is_arithmetic = e.is_within(0x00, 0x31) && (e.opcode & 7) < 2;
  return is_arithmetic || (e.is_within(0x80, 0x83) && e.extension != 7) ||
         (e.is_within(0xf6, 0xf7) && (e.extension == 2 || e.extension == 3)) ||  // not, neg
         (e.is_within(0xfe, 0xff) && e.extension < 2) ||                         // inc, dec
         e.is(0x1ab) || e.is(0x1b3) || e.is_within(0x1ba, 0x1bb) ||              // bts, btr, btc
         e.is_within(0x1b0, 0x1b1) || e.is(0x1c7) ||                             // cmpxchg
         e.is_within(0x1c0, 0x1c1);                                              // xadd
}

// Adds or ors zero into the stack.
bool is_fence(const Encoding& e) {
  return e.is_within(0x80, 0x83) && e.extension < 2 && e.immediate == 0 &&
         e.base == Register::Rsp && e.index == Register::None;
}

bool is_atomic(Bytes code, const Encoding& e) {
  if (!e.has_memory) return false;
  return e.is_within(kXchgByte, kXchgWord) ||
         (has_prefix(code, e, kLockPrefix) && is_lockable(e) && !is_fence(e));
}

bool names_slot(Bytes code, const Encoding& e, int32_t slot) {
  return e.has_memory && e.displacement == slot && e.base == Register::None &&
         e.index == Register::None && has_prefix(code, e, kFsPrefix);
}

// One section or segment of code. Positions are offsets into it.
class Sweep {
 public:
  Sweep(const Object& object, uint64_t address, Bytes code, bool may_call_agent)
      : frames_(object.frames()), address_(address), code_(code), may_call_agent_(may_call_agent) {}

  std::optional<uint64_t> first_unordered() {
    // A call to the agent can lie at a higher address than the operation that it precedes.
    for (size_t position = 0; position < code_.size() && (may_call_agent_ || atomics_.empty());) {
      position = step(position);
    }
    for (const size_t position : atomics_) {
      if (!ordered_.contains(position)) return address_ + position;
    }
    return std::nullopt;
  }

 private:
  // Takes a function, or else one instruction. The starts of functions bring the sweep back in step
  // after data.
  size_t step(size_t position) {
    if (const auto function = frames_.find(address_ + position)) {
      const size_t left = function->size - (address_ + position - function->start);
      const Bytes body = code_.subspan(position, std::min(left, code_.size() - position));
      const size_t end = position + std::max<size_t>(body.size(), 1);
      if (may_call_agent_ || contains(body, kLockPrefix) || contains(body, kXchgByte) ||
          contains(body, kXchgWord)) {
        while (position < end) position = inspect(position, end);
      }
      return end;
    }
    size_t end = position + 1;
    const auto encoding = parse_encoding(code_.subspan(position));
    while (encoding && end < position + encoding->length && !frames_.find(address_ + end)) ++end;
    inspect(position, end);
    return end;
  }

  size_t inspect(size_t position, size_t end) {
    const Bytes code = code_.subspan(position, end - position);
    const auto encoding = parse_encoding(code);
    if (!encoding) return position + 1;
    const size_t next = position + encoding->length;
    if (is_atomic(code, *encoding)) atomics_.push_back(position);
    if (names_slot(code, *encoding, MVEE_SLOT_BEGIN) && encoding->flow() == Flow::Call) {
      mark_ordered_from(next);
    }
    return next;
  }

  void mark_ordered_from(size_t start) {
    std::vector<size_t> pending = {start};
    for (size_t steps = 0; !pending.empty() && steps < kMaxOrderedInstructions; ++steps) {
      const size_t position = pending.back();
      pending.pop_back();
      if (position >= code_.size() || !ordered_.insert(position).second) continue;
      const Bytes code = code_.subspan(position);
      const auto encoding = parse_encoding(code);
      if (!encoding || names_slot(code, *encoding, MVEE_SLOT_END)) continue;
      const Flow flow = encoding->flow();
      if (encoding->is_relative && flow != Flow::Call)
        pending.push_back(encoding->target(position));
      if (flow != Flow::Leave) pending.push_back(position + encoding->length);
    }
  }

  const FrameTable& frames_;
  uint64_t address_;
  Bytes code_;
  bool may_call_agent_;
  std::vector<size_t> atomics_;
  std::set<size_t> ordered_;
};

// An executable segment may also hold constants, which only the sections tell apart.
std::vector<std::pair<uint64_t, Bytes>> code_of(const Object& object) {
  const ElfLayout& layout = object.layout();
  std::vector<std::pair<uint64_t, Bytes>> code;
  for (const Section& section : layout.sections) {
    if (!section.executable) continue;
    const Bytes bytes = slice(layout.bytes_from(section.address), 0, section.bytes.size());
    if (!bytes.empty()) code.emplace_back(section.address, bytes);
  }
  if (code.empty()) {
    for (const Segment& segment : layout.segments) {
      if (segment.executable) code.emplace_back(segment.address, segment.bytes);
    }
  }
  std::ranges::sort(code, {}, [](const auto& range) { return range.first; });
  return code;
}

}  // namespace

bool uses_agents(const Object& object) {
  return has_note(object, MVEE_NOTE_COMPILED) || has_note(object, MVEE_NOTE_RUNTIME);
}

std::optional<uint64_t> first_unordered_atomic(const Object& object) {
  if (has_note(object, MVEE_NOTE_RUNTIME)) return std::nullopt;
  const bool may_call_agent = has_note(object, MVEE_NOTE_COMPILED);
  for (const auto& [address, code] : code_of(object)) {
    if (const auto found = Sweep(object, address, code, may_call_agent).first_unordered()) {
      return is_dynamic_loader(object) ? std::nullopt : found;
    }
  }
  return std::nullopt;
}

}  // namespace mvee::image
