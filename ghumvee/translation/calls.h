// The canonical form of a call, in which an x86-64 variant and an arm64 variant can be compared. It
// is the call that arm64 has for the purpose, with arm64's flags, and without what the two C
// libraries do differently for the same request. docs/arm64.md lists the rules. All of it is pure.
#pragma once

#include "ghumvee/translation/form.h"
#include "syscalls/abi/isa.h"

namespace mvee::translation {

// If false, the call is in that form as it is, so its record need not be taken apart.
bool has_rule(uint64_t number);

Form canonical(Form call, syscalls::abi::Isa made_on);

}  // namespace mvee::translation
