// What mvee does to its own process, so that its caller sees the program's behaviour.
#pragma once

namespace mvee {

// A reader must see the end of a pipe when the program closes it. Only stderr stays, for messages.
void close_inherited_descriptors();

// Precondition: the signal is blocked, as it is again afterwards.
void take_default_action(int signal);

// Does not return, unless the signal is not fatal after all.
void die_of(int signal);

}  // namespace mvee
