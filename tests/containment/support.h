// What the containment tests share.
#pragma once

#include <sstream>

#include "tests/e2e/configurations.h"
#include "tests/e2e/variants.h"

namespace mvee::test {

// As scenario(), for a program of this folder.
inline Invocation own_scenario(const std::string& name, const std::string& which,
                               Route route = Route::FirstCalls, Words options = {}) {
  Words command = {built("tests/containment/" + name), which};
  if (route == Route::InProcess) command.emplace_back("warm");
  if (route == Route::Ptrace) options.insert(options.end(), {"--ipmon", "off"});
  return {.command = command, .mvee = options};
}

inline std::string hexadecimal(uint64_t value) {
  std::ostringstream text;
  text << std::hex << value;
  return text.str();
}

// For a scenario that prints its pid, and then reads where its image begins.
inline Outcome run_with_image_address(const Scratch& scratch, const Invocation& invocation) {
  Process process(scratch, invocation);
  const pid_t leader = std::stoi(process.read_line());
  process.send(hexadecimal(address_of(invocation.command[0], leader)) + '\n');
  return process.finish();
}

}  // namespace mvee::test
