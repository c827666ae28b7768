// Looks at a running mvee's variants from outside, through /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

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

// The descendants of `monitor` that have the same name as `leader`, which is among them.
std::vector<pid_t> variants_of(pid_t leader, pid_t monitor);

// The number on a line of /proc/PID/status, such as "PPid" or "VmHWM".
long status_number(pid_t pid, const std::string& key);

}  // namespace mvee::test
