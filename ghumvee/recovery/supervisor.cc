#include "ghumvee/recovery/supervisor.h"

#include <fmt/core.h>
#include <linux/close_range.h>
#include <sys/syscall.h>

#include <cmath>

#include "ghumvee/base/random.h"
#include "ghumvee/lockstep/ending.h"
#include "ghumvee/recovery/keeper.h"
#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;
using Cause = Divergence::Cause;
using replication::Bookkeeper;
using replication::Ledger;

// Explaining a divergence takes longer than a rollback, and clients can cause any number of them.
constexpr size_t kToldInFull = 20;
constexpr Clock::duration kTellingPeriod = 10s;
constexpr size_t kKeptRecoveries = 1000;
constexpr uint64_t kPassesAfterFailure = 100;

double in_seconds(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// After these the kernel's idea of the process no longer fits its earlier memory, or the snapshots
// would keep its descriptors open.
bool outdates_checkpoints(uint64_t number, const syscalls::Arguments& args) {
  constexpr auto kCalls = std::to_array<uint64_t>(
      {SYS_execve, SYS_execveat, SYS_exit_group, SYS_chroot, SYS_pivot_root, SYS_setns, SYS_unshare,
       SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid});
  return std::ranges::count(kCalls, number) != 0 ||
         (number == SYS_close_range && (args[2] & CLOSE_RANGE_UNSHARE) != 0);
}

}  // namespace

Supervisor::Supervisor(const Settings& settings, const std::optional<std::string>& report_path,
                       const DebugOptions& debug, RecoveryOptions options)
    : Reporter(settings, report_path, debug), options_(std::move(options)), restarts_(options_) {
  if (options_.checkpoint_at) location_.emplace(*options_.checkpoint_at, symbolizer());
}

bool Supervisor::keeps_books(const Thread& thread) const {
  return (recovers() || options_.injection_chance > 0) && thread.process->space &&
         !thread.process->borrows_space;
}

std::shared_ptr<Keeper> Supervisor::find_keeper(const Thread& thread) {
  const std::lock_guard lock(state_mutex_);
  const auto found = keepers_.find(thread.process.get());
  return found == keepers_.end() ? nullptr : found->second;
}

std::shared_ptr<Keeper> Supervisor::keeper_of(const Thread& thread) {
  const std::lock_guard lock(state_mutex_);
  std::shared_ptr<Keeper>& keeper = keepers_[thread.process.get()];
  if (!keeper || keeper->space != thread.process->space.get()) {
    const auto before =
        std::exchange(keeper, std::make_shared<Keeper>(thread.process->space.get()));
    keeper->is_worker = before && before->is_worker;
    keeper->forks_elsewhere = before && before->forks_elsewhere;
  }
  return keeper;
}

void Supervisor::open_books(Thread& thread) {
  Ledger& ledger = ledger_of(thread);
  ledger.is_kept = 1;
  if (recovers()) {
    ledger.waits_until_checkpoint = 1;
  } else {
    plan_injection(thread);
  }
}

// The number of calls up to the next is drawn at once, so that IP-MON only counts.
void Supervisor::plan_injection(Thread& thread) const {
  uint64_t calls = 0;
  if (options_.injection_chance > 0) {
    const double draw = static_cast<double>((secret_random() >> 11) + 1) * 0x1p-53;
    const double spared = std::log(draw) / std::log1p(-options_.injection_chance);
    calls = 1 + static_cast<uint64_t>(std::min(spared, 0x1p62));
  }
  ledger_of(thread).calls_until_injection = calls;
}

void Supervisor::thread_started(Thread& thread, const Thread* parent) {
  Reporter::thread_started(thread, parent);
  if (parent == nullptr || parent->process == thread.process) return;
  if (keeps_books(thread)) open_books(thread);
  if (!recovers()) return;
  keeper_of(thread)->is_forked = true;
  const std::shared_ptr<Keeper> parents = find_keeper(*parent);
  if (!parents) return;
  keeper_of(thread)->is_worker = parents->is_worker || parents->has_checkpoint();
  if (keeps_books(thread) && parent->process->space) inherit_connections(*parent, thread);
}

void Supervisor::program_loaded(Thread& thread) {
  Reporter::program_loaded(thread);
  if (keeps_books(thread)) open_books(thread);
}

void Supervisor::code_mapped(Thread& thread, const CodeMapping& mapping) {
  Reporter::code_mapped(thread, mapping);
  if (location_) location_->plant(thread, mapping);
}

void Supervisor::thread_ended(Thread& thread) {
  Reporter::thread_ended(thread);
  const std::shared_ptr<Keeper> keeper = recovers() ? find_keeper(thread) : nullptr;
  if (!keeper) return;
  keeper->crew.thread_ended(thread);
  if (thread.process->threads.size() > 1) return;
  keeper->drop_all(thread);
  const std::lock_guard lock(state_mutex_);
  keepers_.erase(thread.process.get());
}

void Supervisor::call_agreed(Thread& thread) {
  if (!keeps_books(thread)) return Reporter::call_agreed(thread);
  Bookkeeper books = books_of(thread);
  Ledger& ledger = ledger_of(thread);
  const std::shared_ptr<Keeper> keeper = recovers() ? keeper_of(thread) : nullptr;
  bool is_due = false;
  if (keeper) {
    Member& member = *keeper->crew.member(thread);
    member.call.clear();
    for (const auto& task : thread.tasks) member.call.push_back(task->registers);
    is_due = !std::exchange(member.repeats_pass, false) && books.is_due_for_checkpoint();
  }
  if (is_due && location_) {
    // The program is ready to serve, so its code is loaded.
    if (!location_->has_matched() && thread.process->is_first_program) report_unreached_location();
    ledger.waits_until_checkpoint = 0;
  } else if (is_due) {
    ledger.waits_until_checkpoint = take_checkpoint(thread, *keeper, true);
  }
  if (books.is_due_for_injection()) {
    plan_injection(thread);
    if (!restarts_.is_stopping()) throw Divergence{Cause::Injected, 0};
  }
  if (keeper) drop_outdated_checkpoints(thread, *keeper);
  const uint64_t waits = ledger.waits_until_checkpoint;
  books.before(thread.args());
  if (is_due) ledger.waits_until_checkpoint = waits;
  Reporter::call_agreed(thread);
}

void Supervisor::call_finished(Thread& thread) {
  Reporter::call_finished(thread);
  if (!recovers() || !keeps_books(thread)) return;
  keeper_of(thread)->crew.member(thread)->call.clear();
  const syscalls::Arguments& args = thread.arrivals[0].record.arguments();
  const int64_t result = thread.leader().registers.result();
  const Memory memory = thread.leader().memory();
  books_of(thread).after(args, result, memory);
  note_descriptor_call(thread, args, result);
}

void Supervisor::private_call(Thread& thread, unsigned variant, int64_t result) {
  Reporter::private_call(thread, variant, result);
  note_memory_call(ledger_of(thread), thread.task(variant).registers.call_number(),
                   thread.args(variant));
}

void Supervisor::signal_delivered(Thread& thread, const siginfo_t& signal) {
  Reporter::signal_delivered(thread, signal);
  if (thread.process->pid() == thread.run.first_process()) restarts_.note_signal(signal.si_signo);
  if (recovers() && keeps_books(thread)) keeper_of(thread)->note_signal(thread, signal);
}

bool Supervisor::claim_faults(Thread& thread) {
  using Trap = CheckpointLocation::Trap;
  const Trap trap = location_ ? location_->claim(thread) : Trap::None;
  if (!location_ || trap == Trap::None) return false;
  thread.station().placement.note_stop(thread);
  if (keeps_books(thread)) {
    const std::shared_ptr<Keeper> keeper = keeper_of(thread);
    const bool is_repeated = std::exchange(keeper->crew.member(thread)->repeats_pass, false);
    if (trap == Trap::Counted || (!is_repeated && keeper->passes_to_skip-- == 0)) {
      keeper->passes_to_skip = 0;
      const uint64_t passes = take_checkpoint(thread, *keeper, trap == Trap::EveryPass);
      keeper->passes_to_skip = passes - 1;
      CheckpointLocation::set_count(thread, passes);
    }
  }
  location_->pass(thread, trap);
  return true;
}

uint64_t Supervisor::take_checkpoint(Thread& thread, Keeper& keeper, bool repeats_pass) {
  is_location_reached_ = true;
  // A child of vfork will be gone in a moment.
  if (thread.group().has_other_processes() && thread.space().shared.empty()) return 1;
  try {
    keeper.take_checkpoint(thread, repeats_pass);
    edit_notes([](Notes& notes) { ++notes.recovery.checkpoints; });
    if (ledger_of(thread).calls_until_injection == 0) plan_injection(thread);
    return period();
  } catch (const Unusable& unusable) {
    keeper.setback = "no checkpoint can be taken, since " + unusable.reason;
  }
  thread.report_gap("no-checkpoint", thread.process->path,
                    keeper.setback + "; a divergence leads to a restart");
  keeper.drop_all(thread);
  ledger_of(thread).calls_until_injection = 0;
  return std::max(period(), kPassesAfterFailure);
}

void Supervisor::drop_outdated_checkpoints(Thread& thread, Keeper& keeper) const {
  const uint64_t number = thread.arrivals[0].number;
  const syscalls::Arguments args = thread.args();
  if (!outdates_checkpoints(number, args)) return;
  if (keeper.has_checkpoint()) keeper.setback = "it has no checkpoint since " + call_name(number);
  keeper.drop_all(thread);
  keeper.passes_to_skip = 0;
  keeper.forks_elsewhere |= number == SYS_unshare && (args[0] & CLONE_NEWPID) != 0;
  keeper.forks_elsewhere |= number == SYS_setns && (args[1] == 0 || (args[1] & CLONE_NEWPID) != 0);
  ledger_of(thread).calls_until_injection = 0;
  ledger_of(thread).waits_until_checkpoint = 1;
  if (location_) CheckpointLocation::set_count(thread, 0);
}

void Supervisor::report_unreached_location() {
  if (!recovers() || is_location_reached_) return;
  const char* problem = !location_ ? "the program never waited for a connection or an event"
                        : location_->has_matched() ? "the program never got there"
                                                   : "it matches no code that has been loaded";
  gap({"checkpoint-unreached", location_ ? "--checkpoint-at " + location_->text() : "rollback",
       std::string(problem) + ", so there is no checkpoint to roll back to"},
      true);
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
  const bool stands_out = options_.injection_chance > 0 && divergence.cause != Cause::Injected;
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
  return options_.restart_after && rollbacks_since_start_ >= *options_.restart_after;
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
  if (location_) CheckpointLocation::set_count(thread, CheckpointLocation::count(thread));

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
