// A call's record (syscalls/codec/inputs.h), taken apart by argument so that it can be rewritten.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "replication/log.h"
#include "syscalls/table/row.h"

namespace mvee::translation {

struct Part {
  replication::Item::Kind kind = replication::Item::Kind::Value;
  uint64_t value = 0;  // not for Bytes
  std::string bytes{};

  bool operator==(const Part&) const = default;
};

// Its register first, and then what that points to. Empty if the call does not use it.
using Argument = std::vector<Part>;

struct Form {
  uint64_t number = 0;  // as in syscalls::nr, whoever has made the call
  std::array<Argument, syscalls::kMaxArguments> args{};

  // `items` may hold anything; it is read as far as it makes sense.
  static Form of(uint64_t number, std::string_view items);
  [[nodiscard]] std::string items() const;

  // 0 if there is no such part.
  [[nodiscard]] uint64_t value(unsigned argument, size_t part = 0) const {
    return part < args[argument].size() ? args[argument][part].value : 0;
  }

  bool operator==(const Form&) const = default;
};

}  // namespace mvee::translation
