// Numbers as a user types them.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace mvee {

// Nothing unless all of `text` is a number that fits. `format` is from_chars's, such as a base.
template <class Number>
std::optional<Number> parse_number(std::string_view text, auto... format) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number, format...);
  if (error != std::errc() || stop != text.end()) return std::nullopt;
  return number;
}

}  // namespace mvee
