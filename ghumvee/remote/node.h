// `mvee node`: hosts followers for the leaders that have the key.
#pragma once

#include <functional>
#include <string>

#include "ghumvee/policy/settings.h"

namespace mvee::remote {

// Returns after SIGTERM, SIGINT or SIGHUP, once its followers are gone. Throws Failure.
// `adapt` fits a run's settings to this host.
void serve_as_node(const std::string& address, const std::string& key_file,
                   const std::function<void(Settings&)>& adapt);

}  // namespace mvee::remote
