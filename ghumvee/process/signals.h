// Signals reach only the leader. One with a handler is held there, and given to all variants at
// the next rendezvous with the same details.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

inline constexpr int kBySeccomp = 1;  // si_code of a SIGSYS

SignalFate decide_fate(Thread& thread, siginfo_t& signal);

// Resumes all variants with their registers, in the handler of a held signal if there is one.
// A call's restart code in the registers is dealt with as the kernel would.
void resume_all(Thread& thread, std::optional<uint64_t> waiting_mask = {});

// All variants have taken the same fault, which is therefore the program's own.
void deliver_fault(Thread& thread);
bool catches_fault(const Thread& thread);

// The kernel forces a fault on a task that blocks or ignores it, by unblocking it and dropping its
// handler. This undoes that for a fault that the monitor has caused.
void repair_forced_signal(Thread& thread, unsigned variant, int signal);

// The leader's details as that variant must see them.
siginfo_t translate_signal(const Thread& thread, siginfo_t signal, unsigned variant);

}  // namespace mvee
