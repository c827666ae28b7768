#include "ghumvee/image/rewriting.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "ghumvee/image/encoding.h"
#include "ghumvee/image/instruction.h"

namespace mvee::image {
namespace {

constexpr size_t kJumpLength = 5;
constexpr size_t kLongBranchLength = 6;
constexpr size_t kExitLength = 24;
constexpr size_t kMaxRepeatedInstructions = 12;
constexpr uint8_t kLockPrefix = 0xf0;
constexpr uint8_t kInt3 = 0xcc;

struct Placed {
  size_t offset = 0;
  Encoding encoding;
  bool is_branch_target = false;
  bool is_entered_midway = false;
};

std::optional<SiteKind> kind_of_site(Bytes code) {
  const auto encoding = parse_encoding(code);
  if (!encoding || encoding->opcode_offset != 0) return std::nullopt;
  if (encoding->is(0x105)) return SiteKind::Syscall;
  if (encoding->is(0x131)) return SiteKind::ReadTsc;
  if (encoding->is(0x101) && encoding->extension == 7 && encoding->rm == Register::Rcx) {
    return SiteKind::ReadTscp;
  }
  return std::nullopt;
}

// Gives nothing unless `code` is a whole number of instructions.
std::optional<std::vector<Placed>> sweep(Bytes code) {
  std::vector<Placed> instructions;
  for (size_t offset = 0; offset < code.size();) {
    const auto encoding = parse_encoding(code.subspan(offset));
    if (!encoding) return std::nullopt;
    instructions.push_back({.offset = offset, .encoding = *encoding});
    offset += encoding->length;
  }
  return instructions;
}

// A branch into the middle of an instruction shows that the sweep took data for code, and fails.
// The exception is glibc's habit of skipping a lock prefix while there is only one thread.
bool mark_branch_targets(Bytes code, std::vector<Placed>& instructions) {
  for (const Placed& branch : instructions) {
    if (!branch.encoding.is_relative) continue;
    const uint64_t target = branch.encoding.target(branch.offset);
    if (target >= code.size()) continue;
    Placed& hit = *std::prev(std::ranges::upper_bound(instructions, target, {}, &Placed::offset));
    if (target == hit.offset) {
      hit.is_branch_target = true;
    } else if (target == hit.offset + 1 && code[hit.offset] == kLockPrefix) {
      hit.is_entered_midway = true;
    } else {
      return false;
    }
  }
  return true;
}

// Whether the last of `instructions` is a nop that only aligns what comes after a jump.
bool ends_in_padding(std::span<const Placed> instructions) {
  size_t count = instructions.size();
  for (; count > 0 && instructions[count - 1].encoding.is_nop(); --count) {
    if (instructions[count - 1].is_branch_target) return false;
  }
  if (count == 0 || count == instructions.size()) return false;
  const Encoding& before = instructions[count - 1].encoding;
  return before.flow() == Flow::Leave || before.is(kInt3);
}

bool is_relocatable(const Encoding& encoding) {
  if (encoding.base == Register::Rip && encoding.address_size_prefix) return false;
  return encoding.flow() == Flow::Next || encoding.is_conditional_jump();
}

// What will run from the trampoline gets a second opinion. Capstone lacks many vector instructions,
// but none of those changes the flow.
bool is_confirmed(Bytes code, const Placed& placed) {
  if (placed.encoding.scheme != Scheme::Legacy) return true;
  const auto instruction = decode_instruction(code.subspan(placed.offset), placed.offset);
  return instruction && instruction->recognised;
}

template <class T>
void append(std::vector<uint8_t>& code, T value) {
  code.resize(code.size() + sizeof(T));
  std::memcpy(&code[code.size() - sizeof(T)], &value, sizeof(T));
}

std::optional<int32_t> distance(uint64_t from, uint64_t to) {
  const auto difference = static_cast<int64_t>(to - from);
  if (!std::in_range<int32_t>(difference)) return std::nullopt;
  return static_cast<int32_t>(difference);
}

// The equivalent, at address `to`, of the instruction `original` at address `from`.
std::optional<std::vector<uint8_t>> relocate(Bytes original, const Encoding& encoding,
                                             uint64_t from, uint64_t to) {
  if (!is_relocatable(encoding)) return std::nullopt;
  if (encoding.is_relative) {
    const auto reach = distance(to + kLongBranchLength, encoding.target(from));
    if (!reach) return std::nullopt;
    std::vector<uint8_t> branch = {0x0f, static_cast<uint8_t>(0x80 | (encoding.opcode & 0x0f))};
    append(branch, *reach);
    return branch;
  }
  std::vector<uint8_t> copy(original.begin(), original.end());
  if (encoding.base == Register::Rip) {
    const auto reach = distance(to, from + static_cast<uint64_t>(int64_t{encoding.displacement}));
    if (!reach) return std::nullopt;
    std::memcpy(&copy[encoding.displacement_offset], &*reach, sizeof(*reach));
  }
  return copy;
}

// The site overwrites the register that carries its address, so the program cannot miss it.
void append_exit(std::vector<uint8_t>& code, SiteKind kind, uint64_t site, uint64_t entry) {
  constexpr std::array<uint8_t, 2> kMoveToR11 = {0x49, 0xbb};
  constexpr std::array<uint8_t, 2> kMoveToRdx = {0x48, 0xba};
  constexpr std::array<uint8_t, 6> kJumpThroughNextWord = {0xff, 0x25, 0, 0, 0, 0};
  append(code, kind == SiteKind::Syscall ? kMoveToR11 : kMoveToRdx);
  append(code, site);
  append(code, kJumpThroughNextWord);
  append(code, entry);
}

}  // namespace

std::optional<Detour> plan_detour(std::span<const uint8_t> function, size_t site_offset) {
  if (site_offset >= function.size()) return std::nullopt;
  const auto kind = kind_of_site(function.subspan(site_offset));
  if (!kind) return std::nullopt;
  const Bytes code = function.first(site_offset);
  auto instructions = sweep(code);
  if (!instructions || !mark_branch_targets(code, *instructions)) return std::nullopt;

  std::span<const Placed> before = *instructions;
  for (size_t count = 0; count < kMaxRepeatedInstructions && !before.empty(); ++count) {
    const Placed& last = before.back();
    if (!is_relocatable(last.encoding) || !is_confirmed(code, last) || ends_in_padding(before)) {
      break;
    }
    if (last.encoding.length >= kJumpLength && !last.is_entered_midway) {
      const Bytes run = code.subspan(last.offset);
      return Detour{.kind = *kind, .code = {run.begin(), run.end()}};
    }
    before = before.first(before.size() - 1);
  }
  return std::nullopt;
}

std::optional<Detour> plan_tsc_detour(std::span<const uint8_t> function, size_t site_offset) {
  std::optional<Detour> plain = plan_detour(function, site_offset);
  const auto kind = kind_of_site(function.subspan(std::min(site_offset, function.size())));
  auto instructions = sweep(function);
  if (!kind || kind == SiteKind::Syscall || !instructions ||
      !mark_branch_targets(function, *instructions)) {
    return plain;
  }
  const auto joins_late = [&](const Placed& placed) {
    return placed.is_branch_target && site_offset - placed.offset < plain->code.size();
  };
  if (plain && std::ranges::none_of(*instructions, joins_late)) return plain;
  const auto jumps_by_table = [](const Placed& placed) {
    return placed.encoding.is(0xff) && placed.encoding.flow() == Flow::Leave;
  };
  auto first = std::ranges::find(*instructions, site_offset, &Placed::offset);
  if (first == instructions->end() || std::ranges::any_of(*instructions, jumps_by_table)) {
    return plain;
  }
  const Bytes site = function.subspan(site_offset, first->encoding.length);
  while (site_offset + site.size() - first->offset < kJumpLength) {
    if (first->is_branch_target || first == instructions->begin()) return plain;
    --first;
    if (first->encoding.flow() != Flow::Next || !is_relocatable(first->encoding) ||
        first->is_entered_midway || !is_confirmed(function, *first)) {
      return plain;
    }
  }
  const Bytes run = function.subspan(first->offset, site_offset - first->offset);
  return Detour{*kind, {run.begin(), run.end()}, {site.begin(), site.end()}};
}

std::optional<Rewrite> build_rewrite(const Detour& detour, uint64_t site, uint64_t trampoline,
                                     uint64_t entry) {
  const uint64_t start = site - detour.code.size();
  const auto instructions = sweep(detour.code);
  const auto reach = distance(start + kJumpLength, trampoline);
  if (!instructions || instructions->empty() || !reach) return std::nullopt;
  const size_t displaced_length = detour.covered_site.empty()
                                      ? instructions->front().encoding.length
                                      : detour.code.size() + detour.covered_site.size();
  if (displaced_length < kJumpLength) return std::nullopt;

  Rewrite rewrite{.jump = {0xe9}};
  append(rewrite.jump, *reach);
  rewrite.jump.resize(displaced_length, kInt3);

  std::vector<uint8_t>& code = rewrite.trampoline;
  for (const Placed& placed : *instructions) {
    const auto moved = relocate(slice(detour.code, placed.offset, placed.encoding.length),
                                placed.encoding, start + placed.offset, trampoline + code.size());
    if (!moved) return std::nullopt;
    code.insert(code.end(), moved->begin(), moved->end());
  }
  if (detour.covered_site.empty()) {
    append_exit(code, detour.kind, site, entry);
    return rewrite;
  }
  append_exit(code, detour.kind, trampoline + code.size() + kExitLength, entry);
  code.insert(code.end(), detour.covered_site.begin(), detour.covered_site.end());
  const auto back = distance(trampoline + code.size() + kJumpLength, start + displaced_length);
  if (!back) return std::nullopt;
  code.push_back(0xe9);
  append(code, *back);
  return rewrite;
}

uint64_t original_address(const Detour& detour, uint64_t site, size_t offset) {
  size_t end = 0;
  for (const Placed& placed : sweep(detour.code).value_or(std::vector<Placed>{})) {
    end += placed.encoding.is_relative ? kLongBranchLength : placed.encoding.length;
    if (offset < end) return site - detour.code.size() + placed.offset;
  }
  return site;
}

}  // namespace mvee::image
