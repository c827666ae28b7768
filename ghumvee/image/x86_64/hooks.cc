#include "ghumvee/image/hooks.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <set>
#include <string_view>

#include "ghumvee/image/encoding.h"
#include "ghumvee/image/named_functions.h"
#include "ghumvee/image/x86_64/jemalloc_seed.h"
#include "ghumvee/image/x86_64/random_instructions.h"
#include "ghumvee/image/x86_64/stack_addresses.h"

namespace mvee::image {
namespace {

using namespace std::string_view_literals;

// The generator's multiplier leads to the function. Other code uses it too, so the function must
// also hold the number of names to try.
constexpr uint64_t kMultiplier = 2862933555777941757;
constexpr int64_t kAttempts = int64_t{62} * 62 * 62;

// These bound the work that a forged file causes.
constexpr size_t kMaxCopies = 256;
constexpr size_t kMaxCandidates = 65536;
constexpr uint64_t kMaxFunctionSize = 32768;
// How far from a generator that was not inlined its caller is looked for.
constexpr uint64_t kNeighbourhood = 4096;

bool holds_multiplier(Bytes code, size_t offset) {
  return ByteReader(code, offset).read<uint64_t>() == kMultiplier;
}

// The next offset at which the multiplier or a random instruction's opcode may lie. Every start of
// a program waits for this search, so it makes one pass for both, 64 bytes at a time.
std::optional<size_t> find_candidate(Bytes code, size_t from) {
  constexpr size_t kBlock = 64;
  const auto load = [code](size_t offset) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(&code[offset]));
  };
  const auto equal = [](__m128i bytes, uint64_t byte) {
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(static_cast<char>(byte)));
  };
  const auto pairs = [&](size_t offset) {
    const __m128i first = load(offset);
    const __m128i second = load(offset + 1);
    const __m128i multiplier =
        _mm_and_si128(equal(first, kMultiplier), equal(second, kMultiplier >> 8));
    const __m128i high = _mm_or_si128(second, _mm_set1_epi8(0x0f));
    const __m128i random = _mm_and_si128(equal(first, kRandomOpcode), equal(high, 0xff));
    return static_cast<uint64_t>(_mm_movemask_epi8(_mm_or_si128(multiplier, random)));
  };
  const auto is_candidate = [code](size_t offset) {
    return holds_multiplier(code, offset) || resembles_random_instruction(code, offset);
  };
  for (; from + kBlock < code.size(); from += kBlock) {
    uint64_t hits =
        pairs(from) | pairs(from + 16) << 16 | pairs(from + 32) << 32 | pairs(from + 48) << 48;
    for (; hits != 0; hits &= hits - 1) {
      if (const size_t offset = from + std::countr_zero(hits); is_candidate(offset)) return offset;
    }
  }
  for (; from < code.size(); ++from) {
    if (is_candidate(from)) return from;
  }
  return std::nullopt;
}

bool has_dynamic_name(const Object& object, std::string_view name) {
  const Section* names = object.layout().section(".dynstr");
  return names != nullptr &&
         memmem(names->bytes.data(), names->bytes.size(), name.data(), name.size()) != nullptr;
}

// The generator calls one of these, which a dynamically linked object has to import.
bool may_hold_generator(const Object& object) {
  return has_dynamic_name(object, "getrandom\0"sv) ||
         has_dynamic_name(object, "clock_gettime\0"sv) ||
         !has_dynamic_name(object, "libc.so.6\0"sv);
}

bool is_glibc(const Object& object) {
  return object.layout().section("__libc_IO_vtables") != nullptr &&
         object.layout().section(".gnu.version_d") != nullptr;
}

struct Findings {
  bool loads_multiplier = false;
  bool counts_attempts = false;
  std::set<uint64_t> callees;
  std::vector<uint64_t> seed_shifts;  // the offsets of their REX prefixes
};

Findings examine(const Object& object, FileRange function) {
  if (function.size > kMaxFunctionSize) return {};
  const Bytes code = slice(object.bytes(), function.offset, function.size);
  Findings findings;
  StackAddresses stack_addresses;
  for (size_t offset = 0; offset < code.size();) {
    const auto encoding = parse_encoding(code.subspan(offset));
    if (!encoding) return {};
    const uint64_t here = function.offset + offset;
    const int64_t value = encoding->immediate;
    if (encoding->is(0xe8)) {
      findings.callees.insert(encoding->target(here));
    } else if (encoding->is(0xc1) && encoding->extension == 5 && encoding->is_wide()) {
      if (value == 4 && stack_addresses.is_in(encoding->rm)) {
        findings.seed_shifts.push_back(here + encoding->opcode_offset - 1);
      }
    } else if (!encoding->is_relative) {
      findings.loads_multiplier |= value == static_cast<int64_t>(kMultiplier);
      // A loop may count up or down, to the bound or to just before it.
      findings.counts_attempts |= value == kAttempts || value == kAttempts - 1 ||
                                  value == -kAttempts || value == 1 - kAttempts;
    }
    stack_addresses.step(*encoding);
    offset += encoding->length;
  }
  return findings;
}

void collect_seed_shifts(const Object& object, FileRange generator, std::set<uint64_t>& shifts) {
  const auto collect = [&shifts](const Findings& findings) {
    if (!findings.counts_attempts || findings.seed_shifts.size() != 1) return false;
    shifts.insert(findings.seed_shifts.front());
    return true;
  };
  const Findings own = examine(object, generator);
  if (!own.loads_multiplier || collect(own)) return;

  constexpr uint64_t kStride = 16;  // shorter than any function of interest
  const uint64_t end = generator.offset + generator.size + kNeighbourhood;
  for (uint64_t at = generator.offset - std::min(generator.offset, kNeighbourhood); at < end;) {
    const auto neighbour = object.function_at(at);
    if (neighbour) {
      const Findings findings = examine(object, *neighbour);
      if (findings.callees.contains(generator.offset)) collect(findings);
    }
    at = std::max(at + kStride, neighbour ? neighbour->offset + neighbour->size : 0);
  }
}

// As file offsets.
struct Places {
  std::set<uint64_t> seed_shifts;
  std::vector<uint64_t> random_candidates;
};

Places search(const Object& object) {
  Places places;
  size_t copies = 0;
  for (const Segment& segment : object.layout().segments) {
    if (!segment.executable) continue;
    for (size_t from = 0; const auto found = find_candidate(segment.bytes, from);) {
      from = *found + 1;
      const uint64_t offset = segment.file_offset + *found;
      if (!holds_multiplier(segment.bytes, *found)) {
        if (places.random_candidates.size() < kMaxCandidates) {
          places.random_candidates.push_back(offset);
        }
      } else if (++copies <= kMaxCopies && may_hold_generator(object)) {
        if (const auto function = object.function_at(offset)) {
          collect_seed_shifts(object, *function, places.seed_shifts);
        }
        // Every program maps glibc, whose only copy comes early, and which reads no random numbers
        // from the processor. A static program may have two copies.
        if (!places.seed_shifts.empty() && is_glibc(object)) return places;
      }
    }
  }
  return places;
}

}  // namespace

std::vector<Patch> implicit_input_patches(const Object& object, Seeds seeds) {
  constexpr uint8_t kRexW = 0x08;
  const Places places = search(object);
  std::vector<Patch> patches = patch_random_instructions(object, places.random_candidates);
  for (const uint64_t offset : places.seed_shifts) {
    const Bytes shift = object.bytes().subspan(offset);
    Patch& patch = patches.emplace_back(Patch{offset, {static_cast<uint8_t>(shift[0] & ~kRexW)}});
    if (seeds == Seeds::Narrowed) continue;
    // and $0, with the same register
    patch.bytes.insert(patch.bytes.end(), {0x83, static_cast<uint8_t>(0xe0 | (shift[2] & 7)), 0});
  }
  // jemalloc needs both of these, which spares searching most objects for it.
  if (has_dynamic_name(object, "madvise\0"sv) &&
      has_dynamic_name(object, "pthread_key_create\0"sv) && !is_glibc(object)) {
    std::ranges::move(jemalloc_seed_patches(object, seeds), std::back_inserter(patches));
  }
  if (!exported_functions(object, "moz_arena_malloc").empty()) {
    std::ranges::move(heap_checker_seed_patches(object), std::back_inserter(patches));
  }
  return patches;
}

}  // namespace mvee::image
