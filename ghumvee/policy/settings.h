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

// A [[hook]] table of the config file.
struct DeclaredHook {
  std::string function;
  std::string object;  // how its file name begins
  // Positions of arguments, from 1. Without them the result is replicated.
  unsigned buffer = 0;
  unsigned length = 0;
  std::string place;  // the file and line
};

struct Settings {
  unsigned variants = 2;
  loader::Layout layout = loader::Layout::Mirrored;
  syscalls::Level ipmon = syscalls::Level::Full;
  replication::Policy policy = replication::Policy::Disclosure;
  bool require_pie = false;
  bool deny_shared_memory = false;
  bool daemon = false;
  std::optional<std::chrono::duration<double>> stall_timeout;
  std::vector<DeclaredHook> hooks;
};

// The program to start: `path` goes to execve, and `arguments` begins with argv[0] as typed.
struct Command {
  std::string path;
  std::vector<std::string> arguments;
};

}  // namespace mvee
