// Canonical records as they travel: Items, each Bytes item followed by its contents.
#pragma once

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/messages.h"

namespace mvee::remote {

// Where a record would be larger, all but its start is replaced by a digest.
inline constexpr uint64_t kLargestRecord = 4 << 20;
inline constexpr unsigned kDataArgument = 1;

// What the thread has arrived at. `flags` says how much of a call's data counts.
Request describe_arrival(const Thread& thread, uint32_t flags);
bool is_digested(const Record& record);

// Its arguments are those that the record shows; a pointer is 0 or 1.
Record record_from(const Bytes& items);

// Whether the arrival is one that another build of the program need not share: a harmless call of
// the dynamic linker, or one that only arranges the variant's own data.
bool is_own_business(const Thread& thread);

}  // namespace mvee::remote
