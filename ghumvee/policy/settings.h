// What the user chose for a run.
#pragma once

#include <unistd.h>

#include <chrono>
#include <map>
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

// From --variant-env.
struct VariantVariable {
  unsigned variant = 0;
  std::string entry;  // NAME=VALUE
};

enum class ThreadMode : uint8_t { Auto, Serial, Clocks, Partial, Total };

struct Settings {
  unsigned variants = 2;
  unsigned remote_variants = 0;  // the last of those
  loader::Layout layout = loader::Layout::Mirrored;
  syscalls::Level ipmon = syscalls::Level::Full;
  replication::Policy policy = replication::Policy::Disclosure;
  ThreadMode threads = ThreadMode::Auto;
  std::string stand_ins;       // the folder in which scripts/runtime names its libraries
  bool disable_agent = false;  // for tests that show what the agents are needed for
  double relax_temporal = 0;
  bool require_pie = false;
  bool deny_shared_memory = false;
  bool scrub_messages = false;
  bool share_gs = false;
  bool match_hashes = false;
  bool daemon = false;
  std::optional<std::chrono::duration<double>> stall_timeout;
  std::vector<DeclaredHook> hooks;
  std::map<unsigned, std::string> variant_programs;  // from --variant-exec
  std::vector<VariantVariable> variant_variables;

  // Whether an object has the same offset in every variant's slice, private memory's drift aside.
  [[nodiscard]] bool keeps_offsets() const {
    return layout != loader::Layout::Scattered && variant_programs.empty();
  }
  [[nodiscard]] bool has_runtime() const { return access(stand_ins.c_str(), F_OK) == 0; }
  [[nodiscard]] bool demands_agents() const { return threads > ThreadMode::Serial; }
  // The highest level of which IP-MON may come to take a call.
  [[nodiscard]] syscalls::Level widest_level() const {
    return relax_temporal > 0 ? syscalls::Level::Full : ipmon;
  }
};

// The program to start: `path` goes to execve, and `arguments` begins with argv[0] as typed.
struct Command {
  std::string path;
  std::vector<std::string> arguments;
};

}  // namespace mvee
