// Of the changes that hooks.h describes, arm64 has that to the seed of temporary names.
#include "ghumvee/image/hooks.h"

#include <bitset>
#include <cstring>
#include <set>

#include "ghumvee/image/arm64/word.h"

namespace mvee::image {
namespace {

// These bound the work that a forged file causes.
constexpr size_t kMaxCopies = 256;
constexpr uint64_t kMaxFunctionSize = 32768;

// A constant is built 16 bits at a time.
bool moves(Word word, uint32_t part) {
  return word.is(0x1f800000, 0x12800000) && word.field(5, 16) == part;
}

// The lowest part of the number of names to try, 62 * 62 * 62. A loop may count to just before it.
bool counts_attempts(Word word) { return moves(word, 0xa2f8) || moves(word, 0xa2f7); }

// The offsets of each `lsr #4` of a stack address. Errs towards forgetting such an address.
std::vector<uint64_t> find_seed_shifts(Bytes code) {
  std::vector<uint64_t> shifts;
  std::bitset<32> holders;
  bool is_generator = false;
  for (size_t offset = 0; offset < code.size(); offset += Word::kSize) {
    const Word word = Word::at(code, offset);
    is_generator |= counts_attempts(word);
    const bool from_stack = word.source() == Word::kStackOrZero || holders[word.source()];
    if (word.is(0xfffffc00, 0xd344fc00) && holders[word.source()]) shifts.push_back(offset);
    const bool stores = word.is(0x0a400000, 0x08000000) && !word.is(0x3e800000, 0x38800000);
    if (word.is_call()) {
      holders &= 0x7ff80000;                       // what the callee saves
    } else if (word.is(0xffe0ffe0, 0xaa0003e0)) {  // mov
      holders[word.target()] = holders[word.field(16, 5)];
    } else if (!stores && !word.is_jump() && word.branch_width() == 0) {
      holders[word.target()] = word.is(0xbf800000, 0x91000000) && from_stack;   // add, sub
      if (word.is(0x3e400000, 0x28400000)) holders[word.field(10, 5)] = false;  // ldp
    }
    holders[Word::kStackOrZero] = false;
  }
  return is_generator ? shifts : std::vector<uint64_t>();
}

// The multiplier of the generator, 0x27bb2ee687b0b0fd, is loaded in the function or near it.
bool is_near_multiplier(Bytes file, FileRange function) {
  constexpr uint64_t kNeighbourhood = 4096;
  const uint64_t end = function.offset + function.size + kNeighbourhood;
  for (uint64_t at = function.offset - std::min(function.offset, kNeighbourhood); at < end;
       at += Word::kSize) {
    if (moves(Word::at(file, at), 0x87b0)) return true;
  }
  return false;
}

// Every start of a program waits for this search, so memchr does most of it. Bits 8 to 15 of the
// instruction are bits 3 to 10 of the constant.
std::set<uint64_t> find_counts(const Segment& segment) {
  std::set<uint64_t> found;
  const uint8_t* const begin = segment.bytes.data();
  const uint8_t* const end = begin + segment.bytes.size();
  for (const int byte : {0x5f, 0x5e}) {
    for (const uint8_t* next = begin; next < end && found.size() < kMaxCopies; ++next) {
      next = static_cast<const uint8_t*>(std::memchr(next, byte, end - next));
      if (next == nullptr) break;
      const uint64_t offset = next - begin - 1;
      if (offset % Word::kSize == 0 && counts_attempts(Word::at(segment.bytes, offset))) {
        found.insert(segment.file_offset + offset);
      }
    }
  }
  return found;
}

}  // namespace

std::vector<Patch> implicit_input_patches(const Object& object, Seeds seeds) {
  std::set<uint64_t> shifts;
  for (const Segment& segment : object.layout().segments) {
    if (!segment.executable) continue;
    for (const uint64_t offset : find_counts(segment)) {
      const std::optional<FileRange> function = object.function_at(offset);
      if (!function || function->size > kMaxFunctionSize) continue;
      const auto found = find_seed_shifts(slice(object.bytes(), function->offset, function->size));
      if (found.size() == 1 && is_near_multiplier(object.bytes(), *function)) {
        shifts.insert(function->offset + found.front());
      }
    }
  }
  std::vector<Patch> patches;
  for (const uint64_t offset : shifts) {
    const Word shift = Word::at(object.bytes(), offset);
    // ubfx #4, #28; or mov #0
    const uint32_t word =
        seeds == Seeds::Narrowed ? shift.bits & ~0x8000U : 0xd2800000 | shift.target();
    Patch& patch = patches.emplace_back(Patch{offset, std::vector<uint8_t>(sizeof word)});
    std::memcpy(patch.bytes.data(), &word, sizeof word);
  }
  return patches;
}

}  // namespace mvee::image
