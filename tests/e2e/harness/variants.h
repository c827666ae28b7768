// Looks at a running mvee's variants from outside, through /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/e2e/harness/process.h"

namespace mvee::test {

struct Mapping {
  uint64_t start = 0, end = 0;
  bool executable = false;
  std::string line;
};

// Without [vsyscall], which the kernel puts at one address in every process.
std::vector<Mapping> mappings_of(pid_t pid);

// Where the file `path` begins in that process.
uint64_t address_of(const std::string& path, pid_t pid);

// For a scenario that prints its pid, and then reads where its image begins. Under mvee that
// address is right in the leader alone.
Outcome run_with_image_address(const Scratch& scratch, const Invocation& invocation);

// The descendants of `monitor` that have the same name as `leader`, which is among them.
std::vector<pid_t> variants_of(pid_t leader, pid_t monitor);

// The number on a line of /proc/PID/status, such as "PPid" or "VmHWM".
long status_number(pid_t pid, const std::string& key);

}  // namespace mvee::test
