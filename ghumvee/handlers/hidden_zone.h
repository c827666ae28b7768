// To the program, the zone of IP-MON's buffers looks the same wherever in it they lie.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

bool is_in_hidden_zone(const Run& run, Range range);

// True if the call names memory there, and has been refused.
bool refuse_hidden_memory(Thread& thread);

// The text of /proc/PID/syscall without IP-MON's key and stack, and of `stat` without addresses.
std::string censor_call(const Run& run, const std::string& text);
std::string censor_status(const std::string& text);

// These deal with a call on the leader's /proc/PID/pagemap and map_files.
void read_page_map(Thread& thread, std::optional<uint64_t> offset);
void list_map_files(Thread& thread);

}  // namespace mvee
