// What the containment tests share.
#pragma once

#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {

// As scenario(), for a program of this folder.
inline Invocation own_scenario(const std::string& name, const std::string& which,
                               Route route = Route::FirstCalls, Words options = {}) {
  return scenario_of(built("tests/containment/" + name), which, route, std::move(options));
}

}  // namespace mvee::test
