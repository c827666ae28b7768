// What memory.cc and shared_memory.cc offer each other, and other handlers of mapped files.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

// Finds or makes the object's shadows, and brings the process into the group of those who map it.
// Null if it cannot join them, because either side runs threads in parallel.
std::shared_ptr<SharedObject> share(Thread& thread, FileId id,
                                    const std::function<std::shared_ptr<SharedObject>()>& create);

// Makes writes to the file come to GHUMVEE from now on.
void watch_writes(Thread& thread, FileId id);

// False if --shared-memory=deny forbids writing to the object.
bool allow_shared_writes(Thread& thread, const std::string& name, bool has_name);

// Gives each follower the mapping that the leader has got at `address`, and sets the results.
// `file(variant)` is the descriptor to map there. False if that was undone and an error returned.
bool map_followers(Thread& thread, uint64_t address, syscalls::Arguments args,
                   const std::function<int64_t(unsigned)>& file);

// Maps a shadow for each follower.
bool map_shadows(Thread& thread, uint64_t address, const syscalls::Arguments& args,
                 const std::shared_ptr<SharedObject>& object);

bool touches_monitor(const Thread& thread, unsigned address_argument, uint64_t length);

}  // namespace mvee
