// Foresees what execve would make of a file. The kernel gives one errno for many causes, blames
// the program for its missing interpreter, and finds a truncated image only when it faults.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mvee {

enum class Verdict : uint8_t {
  Runs,
  NeedsShell,  // text without a usable "#!" line
  Missing,
  MissingInterpreter,
  Unreachable,  // a directory on the way may not be searched
  Denied,       // execve would fail with EACCES
  Unusable,     // damaged, or of a kind that cannot be monitored
};

struct Diagnosis {
  Verdict verdict = Verdict::Runs;
  std::string cause;  // completes "cannot run PATH: "
};

Diagnosis diagnose(const std::string& path);

// Escapes control characters, since names read from a file end up on a terminal.
std::string printable(std::string_view text);

}  // namespace mvee
