// How a program starts, as the leader's monitor describes it and as a node takes it.
#pragma once

#include <sys/resource.h>

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/messages.h"
#include "loader/plan/stack.h"

namespace mvee::remote {

// The limits that a follower shares, in the order of Start::limits.
inline constexpr auto kSharedLimits = std::to_array({RLIMIT_STACK, RLIMIT_DATA, RLIMIT_AS});

// For a leader that stands at its exec: the path and the file of the dynamic linker.
std::optional<std::pair<std::string, Descriptor>> find_interpreter(const Thread& thread,
                                                                   const Descriptor& program);
Start describe_start(const Thread& thread, unsigned variant, uint64_t process,
                     const Execution& execution);
Image describe_image(const loader::StartInfo& info, loader::Places places);

loader::Places places_of(const Image& image);
// Replaces what the world has given the program. `is_twin` if the node runs the leader's files.
void adopt_image(const Image& image, bool is_twin, loader::StartInfo& info);
// As far as the node's hard limit allows.
void adopt_limit(pid_t pid, uint64_t resource, uint64_t value);

}  // namespace mvee::remote
