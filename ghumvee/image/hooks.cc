#include "ghumvee/image/hooks.h"

#include <emmintrin.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "ghumvee/image/encoding.h"
#include "ghumvee/image/stack_addresses.h"

namespace mvee::image {
namespace {

using namespace std::string_view_literals;

// The generator's multiplier leads to the function. Other code uses it too, so the function must
// also hold the number of names to try.
constexpr uint64_t kMultiplier = 2862933555777941757;
constexpr int64_t kAttempts = int64_t{62} * 62 * 62;

// These bound the work that a forged file causes.
constexpr size_t kMaxCopies = 256;
constexpr uint64_t kMaxFunctionSize = 32768;
// How far from a generator that was not inlined its caller is looked for.
constexpr uint64_t kNeighbourhood = 4096;

// Several times faster than memmem, which matters since every start of a program waits for it.
std::optional<size_t> find_multiplier(Bytes code, size_t from) {
  constexpr size_t kBlock = 64;
  const auto holds_it = [code](size_t offset) {
    return ByteReader(code, offset).read<uint64_t>() == kMultiplier;
  };
  const auto equal_bytes = [code](size_t offset, uint64_t byte) {
    return _mm_cmpeq_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&code[offset])),
                          _mm_set1_epi8(static_cast<char>(byte)));
  };
  const auto candidates = [&](size_t offset) {
    return _mm_and_si128(equal_bytes(offset, kMultiplier),
                         equal_bytes(offset + 1, kMultiplier >> 8));
  };
  for (size_t block = from; block < code.size(); block += kBlock) {
    if (code.size() - block > kBlock) {
      const __m128i any =
          _mm_or_si128(_mm_or_si128(candidates(block), candidates(block + 16)),
                       _mm_or_si128(candidates(block + 32), candidates(block + 48)));
      if (_mm_movemask_epi8(any) == 0) continue;
    }
    for (size_t offset = block; offset < block + kBlock; ++offset) {
      if (holds_it(offset)) return offset;
    }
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

std::set<uint64_t> find_seed_shifts(const Object& object) {
  std::set<uint64_t> shifts;
  size_t copies = 0;
  for (const Segment& segment : object.layout().segments) {
    if (!segment.executable) continue;
    for (size_t from = 0; const auto found = find_multiplier(segment.bytes, from);) {
      if (const auto function = object.function_at(segment.file_offset + *found)) {
        collect_seed_shifts(object, *function, shifts);
      }
      // Every program maps glibc, whose only copy comes early. A static program may have two.
      if (++copies == kMaxCopies || (!shifts.empty() && is_glibc(object))) return shifts;
      from = *found + sizeof(kMultiplier);
    }
  }
  return shifts;
}

}  // namespace

std::vector<Patch> implicit_input_patches(const Object& object) {
  constexpr uint8_t kRexW = 0x08;
  std::vector<Patch> patches;
  if (!may_hold_generator(object)) return patches;
  for (const uint64_t offset : find_seed_shifts(object)) {
    patches.push_back({offset, {static_cast<uint8_t>(object.bytes()[offset] & ~kRexW)}});
  }
  return patches;
}

}  // namespace mvee::image
