// The last step of load.h: putting one variant where the plan says, by injected calls.
#pragma once

#include "ghumvee/handlers/load_survey.h"

namespace mvee {

// Precondition: the address space has its places and its interpreter's range. `stack_room` is
// mapped below the stack's contents. The task's registers are left at the first instruction.
void move_variant(Thread& thread, unsigned variant, const VariantStart& start,
                  const loader::StackImage& stack, uint64_t stack_room);

}  // namespace mvee
