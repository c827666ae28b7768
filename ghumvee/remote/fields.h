// Reaching the members of a message without naming them.
#pragma once

#include <optional>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace mvee::remote {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

// A tuple of references. A kFields that is wrong does not compile.
template <class T>
auto fields_of(T& message) {
  constexpr int kCount = std::remove_const_t<T>::kFields;
  // clang-format off
  if constexpr (kCount == 1) { auto& [a] = message; return std::tie(a); }
  if constexpr (kCount == 2) { auto& [a, b] = message; return std::tie(a, b); }
  if constexpr (kCount == 3) { auto& [a, b, c] = message; return std::tie(a, b, c); }
  if constexpr (kCount == 4) { auto& [a, b, c, d] = message; return std::tie(a, b, c, d); }
  if constexpr (kCount == 5) { auto& [a, b, c, d, e] = message; return std::tie(a, b, c, d, e); }
  if constexpr (kCount == 6) {
    auto& [a, b, c, d, e, f] = message;
    return std::tie(a, b, c, d, e, f);
  }
  if constexpr (kCount == 7) {
    auto& [a, b, c, d, e, f, g] = message;
    return std::tie(a, b, c, d, e, f, g);
  }
  if constexpr (kCount == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = message;
    return std::tie(a, b, c, d, e, f, g, h, i);
  }
  if constexpr (kCount == 16) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = message;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
  }
  // clang-format on
}

// Makes `choice` hold a fresh alternative of that index. False if there is none.
template <class Variant, size_t kIndex = 0>
bool choose_alternative(Variant& choice, size_t index) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    return false;
  } else {
    if (index != kIndex) return choose_alternative<Variant, kIndex + 1>(choice, index);
    choice.template emplace<kIndex>();
    return true;
  }
}

}  // namespace mvee::remote
