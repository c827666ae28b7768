// Finds the places in an object's code that the monitor changes, and builds their replacements.
// Everything here is pure: it reads bytes and returns bytes.
//
// A site is a `syscall`, `rdtsc` or `rdtscp` instruction, which is too short for a jump. Its own
// bytes stay. Instead one earlier instruction of five bytes or more, from which execution falls
// through to the site, is overwritten with a jump to a trampoline. The trampoline repeats the
// instructions from there up to the site and enters IP-MON. Since exactly one instruction changes,
// every branch target and every parked thread still finds a whole instruction; a path that joins
// after the jump reaches the original site and merely traps.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mvee::image {

enum class SiteKind : uint8_t { Syscall, ReadTsc, ReadTscp };

// The instructions that a trampoline repeats: `code` ends right before the site.
struct Detour {
  SiteKind kind = SiteKind::Syscall;
  std::vector<uint8_t> code;
  std::vector<uint8_t> covered_site;  // its bytes, if the jump overwrites it too
};

// `function` runs from the first byte of a function through the end of the site, which begins at
// `site_offset`. Gives nothing if the site cannot be rewritten safely.
std::optional<Detour> plan_detour(std::span<const uint8_t> function, size_t site_offset);

// A read of the time stamp counter, at which no thread is ever parked, has a second choice if there
// is no such instruction or a loop joins after it: the jump covers some short instructions and the
// site, and the trampoline has a copy of the site to trap at. `function` is the whole function, so
// that every branch can be checked.
std::optional<Detour> plan_tsc_detour(std::span<const uint8_t> function, size_t site_offset);

struct Rewrite {
  std::vector<uint8_t> jump;        // goes to `site - detour.code.size()`
  std::vector<uint8_t> trampoline;  // goes to `trampoline`
};

// The trampoline touches neither the stack nor the flags. It ends by putting the site's address
// into r11 (rdx for the time stamp counter) and jumping to `entry`, which may be far away.
// Gives nothing if an operand or branch is out of reach from `trampoline`.
std::optional<Rewrite> build_rewrite(const Detour& detour, uint64_t site, uint64_t trampoline,
                                     uint64_t entry);

// The address in the original code at which a task that stands `offset` bytes into the trampoline
// would do the same. That is the site itself once the repeated instructions are done.
uint64_t original_address(const Detour& detour, uint64_t site, size_t offset);

}  // namespace mvee::image
