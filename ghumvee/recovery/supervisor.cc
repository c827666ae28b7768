#include "ghumvee/recovery/supervisor.h"

#include <fmt/core.h>

#include "ghumvee/lockstep/ending.h"
#include "ghumvee/recovery/keeper.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;
using Cause = Divergence::Cause;

// Explaining a divergence takes longer than a rollback, and clients can cause any number of them.
constexpr size_t kToldInFull = 20;
constexpr Clock::duration kTellingPeriod = 10s;
constexpr size_t kKeptRecoveries = 1000;

double in_seconds(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace

Supervisor::Supervisor(const Settings& settings, const std::optional<std::string>& report_path,
                       const DebugOptions& debug, const RecoveryOptions& options)
    : Checkpointer(settings, report_path, debug, options), restarts_(options) {}

void Supervisor::signal_delivered(Thread& thread, const siginfo_t& signal) {
  Checkpointer::signal_delivered(thread, signal);
  if (thread.process->pid() == thread.run.first_process()) restarts_.note_signal(signal.si_signo);
}

Recovery Supervisor::begin_recovery(const char* action, const Thread& thread,
                                    const Divergence& divergence) const {
  return {.action = action,
          .pid = thread.process->pid(),
          .time = in_seconds(Clock::now() - start_),
          .injected = divergence.cause == Cause::Injected};
}

void Supervisor::record(Recovery recovery, uint64_t RecoveryNotes::*count, bool was_told) {
  recovery.seconds = in_seconds(Clock::now() - start_) - recovery.time;
  edit_notes([&](Notes& notes) {
    if (recovery.finding) notes.findings[*recovery.finding].recovered = true;
    if (!was_told) ++notes.omitted_findings;
    ++(notes.recovery.*count);
    if (notes.recovery.latest.size() == kKeptRecoveries) notes.recovery.latest.pop_front();
    notes.recovery.latest.push_back(std::move(recovery));
  });
}

void Supervisor::tell_sparingly(Thread& thread, Keeper& keeper, const Divergence& divergence) {
  if (keeper.told) return;
  // Injected divergences must not crowd the real ones out.
  const bool stands_out = options().injection_chance > 0 && divergence.cause != Cause::Injected;
  if (!stands_out) {
    const std::lock_guard lock(state_mutex_);
    if (told_ >= kToldInFull && Clock::now() - last_told_ < kTellingPeriod) return;
    ++told_;
    last_told_ = Clock::now();
  }
  // The death of the leader makes its memory unreadable, which is no difference of the program's.
  if (thread.leader().is_dying()) throw TaskGone{};
  keeper.told = tell(thread, divergence, stands_out ? kKeptFindings : kToldInFull);
}

bool Supervisor::is_restart_planned() const {
  return options().restart_after && rollbacks_since_start_ >= *options().restart_after;
}

bool Supervisor::roll_back(Thread& thread, Keeper& keeper, const Divergence& divergence) {
  if (divergence.cause == Cause::Tampering) {
    keeper.setback = "the monitor's own memory may be damaged";
    return false;
  }
  if (thread.group().has_other_processes()) {
    keeper.setback = "it shares memory with other processes";
    return false;
  }
  Recovery recovery = begin_recovery("rollback", thread, divergence);
  thread.station().placement.bring(thread, sched_getcpu());
  keeper.crew.recall(thread);
  tell_sparingly(thread, keeper, divergence);
  keeper.judge(thread, recovery.injected);
  const std::optional<Keeper::Rollback> rollback = keeper.roll_back(thread);
  if (!rollback) return false;
  // The leader may have run ahead.
  if (options().checkpoint_at)
    CheckpointLocation::set_count(thread, CheckpointLocation::count(thread));

  const uint64_t number = ++rollbacks_since_start_;
  const auto told = std::exchange(keeper.told, std::nullopt);
  recovery.finding = told.value_or(std::nullopt);
  recovery.lost = in_seconds(rollback->age);
  recovery.closed = rollback->closed;
  recovery.reason = std::exchange(keeper.setback, {});
  const std::string text = fmt::format(
      "rollback {}: pid {} goes on from {:.3f} s ago, with {} of its descriptors closed{}", number,
      recovery.pid, *recovery.lost, recovery.closed,
      recovery.reason.empty() ? "" : "; a newer checkpoint gave way: " + recovery.reason);
  if (told || !recovery.reason.empty()) say({text});
  if (log().has_file()) {
    log().abandon(thread);
    log().add(thread, {.kind = "rollback", .text = "+++ " + text + " +++"});
  }
  record(std::move(recovery), &RecoveryNotes::rollbacks, told.has_value());
  return true;
}

// Its parent is as it was before it forked, and sees a worker die.
void Supervisor::end_worker(Thread& thread, Keeper& keeper, const Divergence& divergence) {
  Recovery recovery = begin_recovery("end-worker", thread, divergence);
  for (const auto& task : thread.tasks) task->start_over();
  if (thread.group().is_killed()) return;
  tell_sparingly(thread, keeper, divergence);
  if (keeper.told) say({fmt::format("ending worker {}; the others go on", recovery.pid)});
  recovery.finding = keeper.told.value_or(std::nullopt);
  recovery.reason = keeper.setback;
  record(std::move(recovery), &RecoveryNotes::workers_ended, keeper.told.has_value());
  thread.process->state = Process::State::Ending;
  thread.group().kill();
}

void Supervisor::recover(Thread& thread, const std::optional<Divergence>& divergence) {
  const std::shared_ptr<Keeper> keeper = keeper_of(thread);
  if (thread.group().is_killed()) throw TaskGone{};
  if (!divergence || keeper->crew.is_recalled()) return keeper->crew.rejoin(thread);
  if (!is_restart_planned() && keeper->has_checkpoint() &&
      roll_back(thread, *keeper, *divergence)) {
    return keeper->crew.rejoin(thread);
  }
  if (!is_restart_planned() && keeper->is_worker && !thread.group().has_other_processes()) {
    ++rollbacks_since_start_;
    end_worker(thread, *keeper, *divergence);
  } else {
    end_group(thread, *divergence);
  }
  throw TaskGone{};
}

void Supervisor::diverged(Thread& thread, const Divergence& divergence) {
  if (!restarts_.are_possible()) return Reporter::diverged(thread, divergence);
  Recovery recovery = begin_recovery("restart", thread, divergence);
  const std::shared_ptr<Keeper> keeper = find_keeper(thread);
  recovery.finding =
      keeper && keeper->told ? *keeper->told : tell(thread, divergence, kKeptFindings);
  const bool is_planned = is_restart_planned();
  if (is_planned) {
    recovery.reason =
        fmt::format("--restart-after {} has been reached", rollbacks_since_start_.load());
  } else if (recovers() && divergence.cause == Cause::Killed) {
    recovery.reason = "a variant is dead";
  } else if (recovers()) {
    recovery.reason =
        keeper && !keeper->setback.empty() ? keeper->setback : "it has no checkpoint yet";
  }
  if (const std::optional<std::string> refusal = restarts_.request(is_planned)) {
    return complain("the program gets no restart, since " + *refusal);
  }
  say({restarts_.describe() + (recovery.reason.empty() ? "" : ": ") + recovery.reason});
  // The others have the same layout, and must not act on this one's death.
  for (const pid_t pid : thread.run.processes()) {
    if (pid != recovery.pid) kill(pid, SIGKILL);
  }
  const std::lock_guard lock(state_mutex_);
  awaiting_restart_.push_back(std::move(recovery));
}

bool Supervisor::prepare_restart(Run& run) {
  if (!restarts_.begin()) return false;
  std::unique_lock lock(state_mutex_);
  const std::vector<Recovery> recoveries = std::exchange(awaiting_restart_, {});
  lock.unlock();
  // Several processes may have diverged at once.
  edit_notes([&](Notes& notes) {
    for (const Recovery& recovery : recoveries) {
      if (recovery.finding) notes.findings[*recovery.finding].recovered = true;
    }
  });
  record(recoveries.front(), &RecoveryNotes::restarts, true);
  rollbacks_since_start_ = 0;
  run.renew();
  return true;
}

}  // namespace mvee
