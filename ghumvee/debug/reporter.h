// Tells the user what happened: on stderr as it happens, and in the report at the end.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/process/run.h"

namespace mvee {

class Reporter : public Observer {
 public:
  // Fails at once if the report cannot be written.
  Reporter(const Settings& settings, const std::optional<std::string>& report_path);

  void diverged(Thread& thread, const Divergence& divergence) override;
  void gap(const Gap& gap, bool announce) override;
  void refused(Thread& thread, uint64_t number, const syscalls::Call* call) override;
  void complain(const std::string& message) override;

  // `exit_status` is as a shell would show it.
  void write_report(const Outcome& outcome, int exit_status);

 private:
  struct Finding {
    std::string call;
    std::optional<std::string> argument;
    std::optional<uint64_t> offset;
    bool effect_performed = false;
    std::string hint;
    std::vector<pid_t> pids;
  };

  Settings settings_;
  Descriptor report_;
  std::mutex mutex_;
  std::vector<Gap> gaps_;
  std::vector<Finding> findings_;
  std::map<std::string, uint64_t> refused_;
  std::vector<std::string> errors_;
};

}  // namespace mvee
