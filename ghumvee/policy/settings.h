// What the user chose for a run.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "loader/plan/layout.h"
#include "replication/policy.h"
#include "syscalls/table/row.h"

namespace mvee {

struct Settings {
  unsigned variants = 2;
  loader::Layout layout = loader::Layout::Mirrored;
  syscalls::Level ipmon = syscalls::Level::Full;
  replication::Policy policy = replication::Policy::Disclosure;
  bool require_pie = false;
  bool deny_shared_memory = false;
  bool daemon = false;
  std::optional<std::chrono::duration<double>> stall_timeout;
};

// The program to start: `path` goes to execve, and `arguments` begins with argv[0] as typed.
struct Command {
  std::string path;
  std::vector<std::string> arguments;
};

}  // namespace mvee
