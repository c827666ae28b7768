// Moves a program that the kernel has just loaded into each variant's slice, before its first
// instruction: the images by mremap, and the stack by building it anew. The kernel's vDSO gives way
// to mvee's, and PR_SET_MM_MAP tells the kernel where everything went. None of it needs privilege.
//
// load.cc chooses the places, between the steps in load_survey.h and load_move.h.
#pragma once

#include <elf.h>

#include "ghumvee/process/thread.h"
#include "loader/plan/stack.h"

namespace mvee {

bool is_movable(const Code& executable);

// Precondition: every task is stopped at its exec. Returns what the leader's kernel passed.
// With `has_builds`, each follower has executed its own.
loader::StartInfo load_program(Thread& thread, const std::shared_ptr<const Code>& executable,
                               bool has_builds);

}  // namespace mvee
