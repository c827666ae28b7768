// The leader's side of a run with followers on other hosts.
#pragma once

#include "ghumvee/process/run.h"
#include "ghumvee/remote/options.h"

namespace mvee::remote {

// Sets `run.nodes`. Throws Failure unless every node has been reached.
void connect_nodes(Run& run, const RemoteOptions& options, bool rolls_back);

}  // namespace mvee::remote
