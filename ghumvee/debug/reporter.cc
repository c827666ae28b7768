#include "ghumvee/debug/reporter.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "ghumvee/base/error.h"
#include "ghumvee/debug/detach.h"
#include "ghumvee/debug/inspect.h"
#include "ghumvee/debug/json.h"
#include "ghumvee/debug/while_stopped.h"

namespace mvee {
namespace {

// A long run must not make the monitor or its report grow without end.
constexpr size_t kKeptNotes = 1000;

struct ThreadState {
  explicit ThreadState(const Thread& thread) : history(thread) {}

  History history;
  std::optional<Event> call;  // being logged
  DebugSlots slots;
};

ThreadState& state_of(Thread& thread) {
  if (!thread.observer_state) thread.observer_state = std::make_shared<ThreadState>(thread);
  return *static_cast<ThreadState*>(thread.observer_state.get());
}

const History* history_of(const Thread& thread) {
  const auto* state = static_cast<const ThreadState*>(thread.observer_state.get());
  return state == nullptr ? nullptr : &state->history;
}

std::string describe_death(int status) {
  if (status == Mailbox::kReplaced) return "+++ ended by another thread's execve +++";
  if (WIFSIGNALED(status))
    return fmt::format("+++ killed by {} +++", signal_name(WTERMSIG(status)));
  return fmt::format("+++ exited with {} +++", WEXITSTATUS(status));
}

}  // namespace

Reporter::Reporter(const Settings& settings, const std::optional<std::string>& report_path,
                   const DebugOptions& options)
    : settings_(settings),
      detaches_(options.detach),
      report_(report_path ? create_private_file(*report_path, "report") : Descriptor()),
      probes_(options.probes, symbolizer_, log_),
      tolerance_(options.tolerated) {
  if (!options.log) return;
  try {
    log_.open(*options.log);
  } catch (const Failure& failure) {
    notes_.errors.emplace_back(failure.what());
    Reporter::write_report({.failure = kExitFailure}, kExitFailure);
    throw;
  }
}

void Reporter::write_report(const Outcome& outcome, int exit_status) {
  if (!outcome.failure) probes_.warn_of_unmatched();
  if (!report_) return;
  const std::lock_guard lock(mutex_);
  if (!write_all(report_.get(), report_as_json(settings_, outcome, exit_status, notes_))) {
    throw Failure("cannot write the report: " + error_text(errno));
  }
}

void Reporter::diverged(Thread& thread, const Divergence& divergence) {
  tell(thread, divergence, kKeptFindings);
  if (!detaches_) return;
  if (!thread.process->space) return thread.group().kill();
  say(detach_process(thread));
}

void Reporter::edit_notes(const std::function<void(Notes&)>& change) {
  const std::lock_guard lock(mutex_);
  change(notes_);
}

std::optional<size_t> Reporter::tell(Thread& thread, const Divergence& divergence, size_t most) {
  if (!thread.process->space) {
    complain(fmt::format("variant {} of {} was killed as it started", divergence.variant,
                         thread.process->path));
    return std::nullopt;
  }
  Finding finding = explain(thread, divergence, state_of(thread).history, symbolizer_);
  say(message_for(finding));
  if (log_.has_file()) {
    log_.abandon(thread);
    log_.add(thread, {.kind = "divergence", .text = "!!! " + finding.headline});
    for (unsigned v = 0; v < thread.size(); ++v) {
      const VariantFinding& variant = finding.variants[v];
      log_.add(thread, {.kind = "divergence",
                        .variant = v,
                        .text = "!!! " + variant.state,
                        .backtrace = variant.backtrace});
    }
  }
  const std::lock_guard lock(mutex_);
  if (notes_.findings.size() >= most) {
    ++notes_.omitted_findings;
    return std::nullopt;
  }
  notes_.findings.push_back(std::move(finding));
  return notes_.findings.size() - 1;
}

void Reporter::gap(const Gap& gap, bool announce) {
  const std::lock_guard lock(mutex_);
  const auto is_same = [&](const Gap& known) {
    return known.code == gap.code && known.path == gap.path;
  };
  if (notes_.gaps.size() == kKeptNotes || std::ranges::any_of(notes_.gaps, is_same)) return;
  notes_.gaps.push_back(gap);
  if (announce) say({fmt::format("gap ({}): {}: {}", gap.code, gap.path, gap.message)});
}

void Reporter::refused(Thread& /*thread*/, uint64_t number, const syscalls::Call* /*call*/) {
  const std::string name = call_name(number);
  const std::lock_guard lock(mutex_);
  ++notes_.refused[notes_.refused.size() < kKeptNotes || notes_.refused.contains(name) ? name
                                                                                       : "others"];
}

void Reporter::complain(const std::string& message) {
  say({message});
  const std::lock_guard lock(mutex_);
  if (notes_.errors.size() < kKeptNotes) notes_.errors.push_back(message);
}

void Reporter::call_agreed(Thread& thread) {
  ThreadState& state = state_of(thread);
  state.history.note_call(thread);
  if (log_.has_file()) state.call = EventLog::begin_call(thread);
}

void Reporter::call_finished(Thread& thread) {
  ThreadState& state = state_of(thread);
  state.history.note_result(thread.leader().registers.result());
  if (state.call) {
    log_.finish_call(thread, std::move(*state.call));
    state.call.reset();
  }
  set_debug_registers(thread);
}

void Reporter::private_call(Thread& thread, unsigned variant, int64_t result) {
  if (!log_.has_file()) return;
  log_.add(thread,
           {.variant = variant,
            .call = CallText(thread.task(variant).registers.call_number(), thread.args(variant)),
            .result = result});
}

void Reporter::signal_delivered(Thread& thread, const siginfo_t& signal) {
  if (!log_.has_file()) return;
  log_.add(thread, {.kind = "signal", .text = fmt::format("--- {} ---", describe_signal(signal))});
}

void Reporter::thread_started(Thread& thread, const Thread* parent) {
  if (parent == nullptr) {
    for (const Gap& tolerated : tolerance_.gaps()) gap(tolerated, true);
    serve_inspections(thread.run, symbolizer_, history_of);
    return;
  }
  prepare_to_run(thread);
  if (!log_.has_file()) return;
  log_.add(thread,
           {.kind = "start", .text = fmt::format("+++ started by {} +++", parent->visible_tid)});
}

void Reporter::thread_ended(Thread& thread) {
  if (!log_.has_file()) return;
  log_.abandon(thread);
  if (auto call = std::exchange(state_of(thread).call, std::nullopt))
    log_.add(thread, std::move(*call));
  log_.add(thread, {.kind = "end", .text = describe_death(thread.leader().death().value_or(0))});
  // A full disk does not end a server, but the run must not pass for one that was logged.
  if (const std::optional<std::string> failure = log_.take_failure()) {
    edit_notes([&](Notes& notes) { notes.errors.push_back(*failure); });
    thread.run.update_outcome([](Outcome& outcome) { outcome.failure = kExitFailure; });
  }
}

void Reporter::program_loaded(Thread& thread) {
  state_of(thread).slots = {};  // the kernel has cleared them
  if (thread.process->is_first_program) probes_.check_first_program(thread);
  prepare_to_run(thread);
  if (!log_.has_file()) return;
  log_.add(thread, {.kind = "exec", .text = fmt::format("+++ runs {} +++", thread.process->path)});
}

void Reporter::prepare_to_run(Thread& thread) {
  state_of(thread);
  thread.space().block->descriptors.guard = tolerance_.guard(*thread.process);
  set_debug_registers(thread);
}

void Reporter::set_debug_registers(Thread& thread) {
  for (unsigned v = 0; probes_.uses_hardware() && v < thread.size(); ++v) {
    while_stopped(thread.task(v),
                  [&] { probes_.set_debug_registers(thread, v, state_of(thread).slots); });
  }
}

// The thread's own debug registers follow when its call has finished.
void Reporter::code_mapped(Thread& thread, const CodeMapping& mapping) {
  if (probes_.empty()) return;
  probes_.plant_breakpoints(thread, mapping);
  if (!probes_.uses_hardware()) return;
  for (Thread* other : thread.process->threads) {
    if (other == &thread || other->has_exited) continue;
    other->send_errand([this](Thread& own) {
      if (history_of(own) != nullptr && !history_of(own)->is_in_call()) set_debug_registers(own);
    });
  }
}

bool Reporter::claim_trap(Thread& thread, unsigned variant, const siginfo_t& signal) {
  return !probes_.empty() && probes_.claim_trap(thread, variant, signal, state_of(thread).slots);
}

unsigned Reporter::tolerated_arguments(Thread& thread) { return tolerance_.arguments(thread); }

void Reporter::unordered_atomic(Thread& thread, const CodeMapping& mapping, uint64_t address,
                                bool runs_in_parallel) {
  const uint64_t offset = mapping.code->object->layout().file_offset_of(address).value_or(0);
  const image::AddressSpace space{{{mapping.range.start, mapping.range.end, mapping.file_offset,
                                    true, mapping.path, [&] { return mapping.code->object; }}}};
  // The outermost frame is the program's own line, where the others are a header's.
  const image::Frame place =
      symbolizer_.frames_at(mapping.range.start + offset - mapping.file_offset, space).back();
  thread.report_gap(
      "unordered-atomics", mapping.path,
      fmt::format("no agent sees the atomic instruction in {}, so {}", to_string(place),
                  runs_in_parallel
                      ? "the variants may diverge; build it with mvee-cc, or use --threads serial"
                      : "the program's threads run one at a time"));
}

void Reporter::log_entry(const Group& group, pid_t tid, const replication::Entry& entry,
                         std::span<const uint8_t> payload) {
  log_.add_entry(group, tid, entry, payload);
}

}  // namespace mvee
