// --variant-exec: each variant runs a build of its own, whenever the leader executes its.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Before the first program starts. Throws a Failure if one of the builds cannot serve.
void choose_builds(Run& run, const Command& command);

// Whether the leader's `file` is its build.
bool is_leaders_build(const Run& run, const Descriptor& file);

// Where the images are not kept apart after all. For a program that has been loaded.
bool builds_overlap(const Thread& thread);

// For a variant that is stopped at a call. Builds differ in how much of their image is made
// read-only after relocation, so that call is each one's own business.
bool protects_own_build(const Thread& thread, unsigned variant);

}  // namespace mvee
