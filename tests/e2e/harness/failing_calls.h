// Stands in for a machine or a container that lacks a call.
#pragma once

#include <cstdint>
#include <optional>

namespace mvee::test {

// For Invocation::prepare: from now on that call fails with `error`, in this process and all that
// it starts. With `first_argument`, only the calls that have it fail.
void fail_call(uint32_t number, int error, std::optional<uint32_t> first_argument = std::nullopt);

}  // namespace mvee::test
