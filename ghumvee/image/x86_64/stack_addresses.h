// Follows stack addresses through the registers, along a function's instructions in their order.
#pragma once

#include <bitset>

#include "ghumvee/image/encoding.h"

namespace mvee::image {

// Errs towards forgetting: an instruction that it does not know may have overwritten anything.
class StackAddresses {
 public:
  [[nodiscard]] bool is_in(Register reg) const {
    return reg == Register::Rsp || holders_[static_cast<size_t>(reg)];
  }

  void step(const Encoding& instruction);

 private:
  void assign(Register reg, bool is_stack_address);
  void overwrite(Register reg, const Encoding& instruction);

  std::bitset<static_cast<size_t>(Register::None) + 1> holders_;
};

}  // namespace mvee::image
