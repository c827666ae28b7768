#include "ghumvee/cli/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace mvee {
namespace {

constexpr size_t kLongestWord = 64;

// Without case and punctuation, so that requirePie and require_pie both equal require-pie.
std::string letters_of(std::string_view word) {
  std::string letters;
  for (const unsigned char letter : word) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t replaced = diagonal + (letter == to[index - 1] ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> suggestion(std::string_view word,
                                      std::span<const std::string_view> names,
                                      std::string_view prefix) {
  const std::string typed = letters_of(word);
  if (typed.size() > kLongestWord) return std::nullopt;
  std::optional<std::string> best;
  size_t least = SIZE_MAX;
  for (const std::string_view name : names) {
    const std::string valid = letters_of(name);
    const size_t distance = edit_distance(typed, valid);
    const auto [shorter, longer] = std::minmax({typed.size(), valid.size()});
    // As timeout is part of stall-timeout, and log of log-file.
    const bool is_part = shorter >= 3 && (valid.find(typed) != std::string::npos ||
                                          typed.find(valid) != std::string::npos);
    if (distance >= least || (!is_part && distance > (longer + 1) / 3)) continue;
    least = distance;
    best = fmt::format("; did you mean '{}{}'?", prefix, name);
  }
  return best;
}

}  // namespace mvee
