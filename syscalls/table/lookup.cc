#include "syscalls/table/lookup.h"

#include <array>
#include <cstddef>

#include "syscalls/table/all.h"

namespace mvee::syscalls {
namespace {

// The rows of number n are those from kFirstRow[n] up to kFirstRow[n + 1].
constexpr auto kFirstRow = [] {
  std::array<uint16_t, kNumberLimit + 1> first{};
  for (const Call& call : kCalls) ++first[call.number + 1];
  for (size_t number = 1; number < first.size(); ++number) first[number] += first[number - 1];
  return first;
}();

}  // namespace

const Call* find_call(uint64_t number, const Arguments& values) {
  if (number >= kNumberLimit) return nullptr;
  for (size_t row = kFirstRow[number]; row < kFirstRow[number + 1]; ++row) {
    if (kCalls[row].matches(values)) return &kCalls[row];
  }
  return nullptr;
}

std::span<const Call> all_calls() { return kCalls; }

}  // namespace mvee::syscalls
