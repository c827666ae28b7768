// What a user may have meant by a word that is none of the valid ones.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mvee {

// "; did you mean 'NAME'?", if a name is close enough to be worth the guess.
std::optional<std::string> suggestion(std::string_view word,
                                      std::span<const std::string_view> names,
                                      std::string_view prefix = "");

}  // namespace mvee
