#include "ghumvee/image/x86_64/jemalloc_seed.h"

#include <array>
#include <cstring>
#include <map>
#include <set>

#include "ghumvee/image/encoding.h"

namespace mvee::image {
namespace {

constexpr uint64_t kMultiplier = 6364136223846793005;
constexpr uint64_t kMaxFunctionSize = 65536;

// Calls `visit` with the file offset of each occurrence in the code.
template <class Visit>
void search(const Object& object, Bytes pattern, Visit&& visit) {
  for (const Segment& segment : object.layout().segments) {
    for (Bytes rest = segment.bytes; segment.executable;) {
      const void* found = memmem(rest.data(), rest.size(), pattern.data(), pattern.size());
      if (found == nullptr) break;
      rest = rest.subspan(static_cast<const uint8_t*>(found) - rest.data() + 1);
      visit(segment.file_offset + (rest.data() - segment.bytes.data()) - 1);
    }
  }
}

// The instruction that holds this byte, found by decoding its function from the start.
std::optional<std::pair<uint64_t, Encoding>> instruction_at(const Object& object, uint64_t offset) {
  const std::optional<FileRange> function = object.function_at(offset);
  if (!function || function->size > kMaxFunctionSize) return std::nullopt;
  for (uint64_t at = function->offset;;) {
    const auto encoding = parse_encoding(object.bytes().subspan(at));
    if (!encoding) return std::nullopt;
    if (at + encoding->length > offset) return std::pair(at, *encoding);
    at += encoding->length;
  }
}

// Where in their structures the states lie. The multiplier is loaded, and then multiplied by such a
// member, directly or after that has been loaded too.
void collect_state_offsets(Bytes function, std::set<int32_t>& offsets) {
  std::map<Register, int32_t> loaded_from;
  Register multiplier = Register::None;
  while (const std::optional<Encoding> next = parse_encoding(function)) {
    function = function.subspan(next->length);
    const bool names_member = next->has_memory && next->base != Register::Rip &&
                              next->base != Register::Rsp && next->displacement > 0;
    if (!next->is_wide()) continue;
    if (next->is_within(0xb8, 0xbf) && static_cast<uint64_t>(next->immediate) == kMultiplier) {
      multiplier = next->opcode_register();
    } else if (next->is(0x8b) && names_member) {
      loaded_from[next->reg] = next->displacement;
    } else if (next->is(0x1af) && multiplier != Register::None) {
      if (names_member && next->reg == multiplier) offsets.insert(next->displacement);
      if (next->rm == multiplier && loaded_from.contains(next->reg)) {
        offsets.insert(loaded_from[next->reg]);
      }
      if (next->reg == multiplier || next->rm == multiplier) multiplier = Register::None;
    }
  }
}

std::set<int32_t> state_offsets(const Object& object) {
  std::set<int32_t> offsets;
  const Bytes pattern(reinterpret_cast<const uint8_t*>(&kMultiplier), sizeof kMultiplier);
  search(object, pattern, [&](uint64_t offset) {
    const std::optional<FileRange> function = object.function_at(offset);
    if (!function || function->size > kMaxFunctionSize) return;
    collect_state_offsets(object.bytes().subspan(function->offset, function->size), offsets);
  });
  return offsets;
}

bool holds_jemalloc(const Object& object) {
  constexpr std::string_view kPrefix = "<jemalloc>: ";
  const Section* constants = object.layout().section(".rodata");
  return constants != nullptr && memmem(constants->bytes.data(), constants->bytes.size(),
                                        kPrefix.data(), kPrefix.size()) != nullptr;
}

}  // namespace

std::vector<Patch> jemalloc_seed_patches(const Object& object, Seeds seeds) {
  constexpr uint8_t kNop = 0x90;
  constexpr uint8_t kRexW = 0x08;
  std::vector<Patch> patches;
  if (!holds_jemalloc(object)) return patches;
  for (const int32_t state : state_offsets(object)) {
    for (uint8_t number = 0; number < 8; ++number) {
      // mov %reg, state(%reg)
      const bool is_near = state <= INT8_MAX;
      const auto operands = static_cast<uint8_t>((is_near ? 0x40 : 0x80) | number << 3 | number);
      std::vector<uint8_t> store = {0x89, operands};
      if (number == 4) store.push_back(0x24);
      for (int shift = 0; shift < (is_near ? 8 : 32); shift += 8) store.push_back(state >> shift);
      search(object, store, [&](uint64_t offset) {
        const auto found = instruction_at(object, offset);
        if (!found || found->first + 1 != offset) return;
        const Encoding& move = found->second;
        if (!move.is_wide() || move.reg != move.base || move.base == Register::Rsp) return;
        patches.push_back({found->first, {static_cast<uint8_t>(move.rex & ~kRexW)}});
        if (seeds == Seeds::Dropped) patches.back().bytes.assign(move.length, kNop);
      });
    }
  }
  return patches;
}

std::vector<Patch> heap_checker_seed_patches(const Object& object) {
  constexpr size_t kLeaLength = 7;
  std::vector<Patch> patches;
  for (uint8_t address = 0; address < 8; ++address) {
    for (uint8_t seed = 0; seed < 8; ++seed) {
      const auto both = static_cast<uint8_t>(0xc0 | address << 3 | seed);
      const auto shifted = static_cast<uint8_t>(0xe0 | seed);
      // mov %address, %seed; shl $32, %seed; xor %address, %seed
      const std::array<uint8_t, 10> mixing{0x48,    0x89, both, 0x48, 0xc1,
                                           shifted, 32,   0x48, 0x31, both};
      search(object, mixing, [&](uint64_t offset) {
        const auto before = instruction_at(object, offset - 1);
        if (!before || before->first + kLeaLength != offset) return;
        const Encoding& lea = before->second;
        if (!lea.is(0x8d) || lea.base != Register::Rip || lea.reg != Register{address}) return;
        // movabs $constant, %seed
        patches.push_back(
            {offset,
             {0x48, static_cast<uint8_t>(0xb8 | seed), 'm', 'v', 'e', 'e', 's', 'e', 'e', 'd'}});
      });
    }
  }
  return patches;
}

}  // namespace mvee::image
