// The words by which options and reports refer to each choice.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "ghumvee/policy/settings.h"

namespace mvee {

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

// The default comes first in each list.
inline constexpr auto kLayoutNames = std::to_array<Named<loader::Layout>>({
    {"mirrored", loader::Layout::Mirrored},
    {"scattered", loader::Layout::Scattered},
    {"code", loader::Layout::Code},
    {"identical", loader::Layout::Identical},
});

inline constexpr auto kLevelNames = std::to_array<Named<syscalls::Level>>({
    {"full", syscalls::Level::Full},
    {"socket-rw", syscalls::Level::SocketRw},
    {"socket-ro", syscalls::Level::SocketRo},
    {"nonsocket-rw", syscalls::Level::NonSocketRw},
    {"nonsocket-ro", syscalls::Level::NonSocketRo},
    {"base", syscalls::Level::Base},
    {"off", syscalls::Level::Off},
});

inline constexpr auto kPolicyNames = std::to_array<Named<replication::Policy>>({
    {"disclosure", replication::Policy::Disclosure},
    {"comprehensive", replication::Policy::Comprehensive},
    {"execution", replication::Policy::Execution},
});

inline constexpr auto kThreadModeNames = std::to_array<Named<ThreadMode>>({
    {"auto", ThreadMode::Auto},
    {"serial", ThreadMode::Serial},
    {"clocks", ThreadMode::Clocks},
    {"partial", ThreadMode::Partial},
    {"total", ThreadMode::Total},
});

template <class Value, size_t kCount>
constexpr std::string_view name_in(const std::array<Named<Value>, kCount>& names, Value value) {
  for (const auto& named : names) {
    if (named.value == value) return named.name;
  }
  return {};
}

constexpr std::string_view name(loader::Layout layout) { return name_in(kLayoutNames, layout); }
constexpr std::string_view name(ThreadMode mode) { return name_in(kThreadModeNames, mode); }
constexpr std::string_view name(replication::Policy policy) {
  return name_in(kPolicyNames, policy);
}
// Level::Never describes rows only; no option selects it.
constexpr std::string_view name(syscalls::Level level) {
  return level == syscalls::Level::Never ? "never" : name_in(kLevelNames, level);
}

}  // namespace mvee
