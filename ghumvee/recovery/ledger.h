// GHUMVEE's side of the ledger, in which both monitors note what a rollback has to know.
#pragma once

#include "ghumvee/process/thread.h"
#include "replication/bookkeeping.h"

namespace mvee {

inline replication::Ledger& ledger_of(const Thread& thread) { return thread.space().block->ledger; }

// For the call at which the thread has arrived.
inline replication::Bookkeeper books_of(const Thread& thread) {
  return {ledger_of(thread), thread.seat, thread.arrivals[0].number};
}

// What only GHUMVEE sees of a call that has returned goes into the ledger.
void note_descriptor_call(Thread& thread, const syscalls::Arguments& args, int64_t result);
// For a process that has just been forked.
void inherit_connections(const Thread& parent, Thread& child);

}  // namespace mvee
