// What the user wants done about a divergence.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mvee {

enum class OnDivergence : uint8_t { Kill, Restart, Rollback, Detach };

struct RecoveryOptions {
  OnDivergence action = OnDivergence::Kill;
  std::optional<std::string> checkpoint_at;
  std::optional<uint32_t> checkpoint_every;
  std::optional<uint32_t> restart_after;
  std::optional<uint32_t> max_restarts;
  double injection_chance = 0;

  [[nodiscard]] bool rolls_back() const { return action == OnDivergence::Rollback; }
  [[nodiscard]] bool restarts() const { return action == OnDivergence::Restart || rolls_back(); }
};

}  // namespace mvee
