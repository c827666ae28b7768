// Tells the user what happened: on stderr and in the log as it happens, and in the report at the
// end. It only connects the monitor's events to the other parts of this folder.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "ghumvee/debug/event_log.h"
#include "ghumvee/debug/notes.h"
#include "ghumvee/debug/options.h"
#include "ghumvee/debug/probes.h"
#include "ghumvee/debug/tolerance.h"

namespace mvee {

class Reporter : public Observer {
 public:
  // Fails at once if the report or the log cannot be written.
  Reporter(const Settings& settings, const std::optional<std::string>& report_path,
           const DebugOptions& options);

  // `exit_status` is as a shell would show it.
  void write_report(const Outcome& outcome, int exit_status);

  void diverged(Thread& thread, const Divergence& divergence) override;
  [[nodiscard]] bool keeps_variants() const override { return detaches_; }
  void gap(const Gap& gap, bool announce) override;
  void refused(Thread& thread, uint64_t number, const syscalls::Call* call) override;
  void complain(const std::string& message) override;

  void call_agreed(Thread& thread) override;
  void call_finished(Thread& thread) override;
  void private_call(Thread& thread, unsigned variant, int64_t result) override;
  void signal_delivered(Thread& thread, const siginfo_t& signal) override;
  void thread_started(Thread& thread, const Thread* parent) override;
  void thread_ended(Thread& thread) override;
  void program_loaded(Thread& thread) override;
  void code_mapped(Thread& thread, const CodeMapping& mapping) override;

  bool claim_trap(Thread& thread, unsigned variant, const siginfo_t& signal) override;
  unsigned tolerated_arguments(Thread& thread) override;
  void unordered_atomic(Thread& thread, const CodeMapping& mapping, uint64_t address,
                        bool runs_in_parallel) override;

  [[nodiscard]] bool reads_log() const override { return log_.has_file(); }
  void log_entry(const Group& group, pid_t tid, const replication::Entry& entry,
                 std::span<const uint8_t> payload) override;

 protected:
  static constexpr size_t kKeptFindings = 100;

  // Prints and logs the finding. Returns its index in the report, if that had fewer than `most`.
  std::optional<size_t> tell(Thread& thread, const Divergence& divergence, size_t most);
  void edit_notes(const std::function<void(Notes&)>& change);
  image::Symbolizer& symbolizer() { return symbolizer_; }
  EventLog& log() { return log_; }

 private:
  void prepare_to_run(Thread& thread);
  void set_debug_registers(Thread& thread);

  Settings settings_;
  bool detaches_;
  Descriptor report_;
  image::Symbolizer symbolizer_;
  EventLog log_;
  Probes probes_;
  Tolerance tolerance_;
  std::mutex mutex_;
  Notes notes_;
};

}  // namespace mvee
