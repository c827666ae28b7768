// What an x86-64 leader's call has returned and filled, as an arm64 follower must get it from the
// call's canonical form. In both functions `call` and `result` are the leader's.
#pragma once

#include <functional>
#include <optional>

#include "ghumvee/translation/form.h"

namespace mvee::translation {

// If false, both functions leave everything as it is.
bool changes_reply(uint64_t number);

int64_t result_on_arm(const Form& call, int64_t result);

// `take` gives the leader's spans one by one, and is called once for each. The follower's come in
// the order of walk_outputs; any further ones stay as they are. Nothing, and `take` has not been
// called, if the leader's serve unchanged.
using Spans = std::vector<std::string>;
std::optional<Spans> outputs_on_arm(const Form& call, int64_t result,
                                    const std::function<std::string()>& take);

}  // namespace mvee::translation
