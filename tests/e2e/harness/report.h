// What --report wrote, as plain values.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace mvee::test {

struct Report {
  struct Gap {
    std::string code, path;
  };
  struct Divergence {
    std::string call, argument, hint;  // empty where the report has none
    int64_t offset = -1;
    bool effect_performed = false;
    std::vector<pid_t> pids;
  };

  std::string text;  // empty if there was no report
  mode_t mode = 0;

  int schema = 0;
  std::string result;
  int exit_status = -1;
  unsigned variants = 0;
  std::string layout, threads, ipmon, policy;
  uint64_t monitored = 0, in_process = 0;
  std::vector<Gap> gaps;  // but for the one that every run on arm64 has
  std::vector<Divergence> divergences;

  [[nodiscard]] std::vector<std::string> gap_codes() const;
};

// Throws if the file exists, but is not JSON or lacks a field that every report has.
Report read_report(const std::string& path);

}  // namespace mvee::test
