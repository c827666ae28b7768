#include "ghumvee/recovery/checkpointer.h"

#include <linux/close_range.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cmath>

#include "ghumvee/base/random.h"
#include "ghumvee/recovery/keeper.h"
#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"

namespace mvee {
namespace {

using replication::Bookkeeper;
using replication::Ledger;

constexpr uint64_t kPassesAfterFailure = 100;

// After these the kernel's idea of the process no longer fits its earlier memory, or the snapshots
// would keep its descriptors open.
bool outdates_checkpoints(uint64_t number, const syscalls::Arguments& args) {
  constexpr auto kCalls = std::to_array<uint64_t>(
      {SYS_execve, SYS_execveat, SYS_exit_group, SYS_chroot, SYS_pivot_root, SYS_setns, SYS_unshare,
       SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid,
       SYS_setfsuid, SYS_setfsgid, SYS_setgroups, SYS_capset, SYS_landlock_restrict_self});
  return std::ranges::count(kCalls, number) != 0 ||
         (number == SYS_seccomp && args[0] <= SECCOMP_SET_MODE_FILTER) ||
         (number == SYS_prctl && args[0] == PR_SET_SECCOMP) ||
         (number == SYS_close_range && (args[2] & CLOSE_RANGE_UNSHARE) != 0);
}

}  // namespace

Checkpointer::Checkpointer(const Settings& settings, const std::optional<std::string>& report_path,
                           const DebugOptions& debug, RecoveryOptions options)
    : Reporter(settings, report_path, debug), options_(std::move(options)) {
  if (options_.checkpoint_at) location_.emplace(*options_.checkpoint_at, symbolizer());
}

bool Checkpointer::keeps_books(const Thread& thread) const {
  return (recovers() || options_.injection_chance > 0) && thread.process->space &&
         !thread.process->borrows_space;
}

std::shared_ptr<Keeper> Checkpointer::find_keeper(const Thread& thread) {
  const std::lock_guard lock(keepers_mutex_);
  const auto found = keepers_.find(thread.process.get());
  return found == keepers_.end() ? nullptr : found->second;
}

std::shared_ptr<Keeper> Checkpointer::keeper_of(const Thread& thread) {
  const std::lock_guard lock(keepers_mutex_);
  std::shared_ptr<Keeper>& keeper = keepers_[thread.process.get()];
  if (!keeper || keeper->space != thread.process->space.get()) {
    const auto before =
        std::exchange(keeper, std::make_shared<Keeper>(thread.process->space.get()));
    keeper->is_worker = before && before->is_worker;
    keeper->forks_elsewhere = before && before->forks_elsewhere;
  }
  return keeper;
}

void Checkpointer::open_books(Thread& thread) {
  Ledger& ledger = ledger_of(thread);
  ledger.is_kept = 1;
  if (recovers()) {
    ledger.waits_until_checkpoint = 1;
  } else {
    plan_injection(thread);
  }
}

// The number of calls up to the next is drawn at once, so that IP-MON only counts.
void Checkpointer::plan_injection(Thread& thread) const {
  uint64_t calls = 0;
  if (options_.injection_chance > 0) {
    const double draw = static_cast<double>((secret_random() >> 11) + 1) * 0x1p-53;
    const double spared = std::log(draw) / std::log1p(-options_.injection_chance);
    calls = 1 + static_cast<uint64_t>(std::min(spared, 0x1p62));
  }
  ledger_of(thread).calls_until_injection = calls;
}

void Checkpointer::thread_started(Thread& thread, const Thread* parent) {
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

void Checkpointer::program_loaded(Thread& thread) {
  Reporter::program_loaded(thread);
  if (keeps_books(thread)) open_books(thread);
}

void Checkpointer::code_mapped(Thread& thread, const CodeMapping& mapping) {
  Reporter::code_mapped(thread, mapping);
  if (location_) location_->plant(thread, mapping);
}

void Checkpointer::thread_ended(Thread& thread) {
  Reporter::thread_ended(thread);
  const std::shared_ptr<Keeper> keeper = recovers() ? find_keeper(thread) : nullptr;
  if (!keeper) return;
  keeper->crew.thread_ended(thread);
  if (thread.process->threads.size() > 1) return;
  keeper->drop_all(thread);
  const std::lock_guard lock(keepers_mutex_);
  keepers_.erase(thread.process.get());
}

void Checkpointer::call_agreed(Thread& thread) {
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
    if (!is_stopping()) throw Divergence{Divergence::Cause::Injected, 0};
  }
  if (keeper) drop_outdated_checkpoints(thread, *keeper);
  const uint64_t waits = ledger.waits_until_checkpoint;
  books.before(thread.args());
  if (is_due) ledger.waits_until_checkpoint = waits;
  Reporter::call_agreed(thread);
}

void Checkpointer::call_finished(Thread& thread) {
  Reporter::call_finished(thread);
  if (!recovers() || !keeps_books(thread)) return;
  keeper_of(thread)->crew.member(thread)->call.clear();
  const syscalls::Arguments& args = thread.arrivals[0].record.arguments();
  const int64_t result = thread.leader().registers.result();
  const Memory memory = thread.leader().memory();
  books_of(thread).after(args, result, memory);
  note_descriptor_call(thread, args, result);
}

void Checkpointer::private_call(Thread& thread, unsigned variant, int64_t result) {
  Reporter::private_call(thread, variant, result);
  note_memory_call(ledger_of(thread), thread.task(variant).registers.call_number(),
                   thread.args(variant));
}

void Checkpointer::signal_delivered(Thread& thread, const siginfo_t& signal) {
  Reporter::signal_delivered(thread, signal);
  if (recovers() && keeps_books(thread)) keeper_of(thread)->note_signal(thread, signal);
}

bool Checkpointer::claim_faults(Thread& thread) {
  using Trap = CheckpointLocation::Trap;
  if (!location_) return false;
  const Trap trap = location_->claim(thread);
  if (trap == Trap::None) return false;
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

uint64_t Checkpointer::take_checkpoint(Thread& thread, Keeper& keeper, bool repeats_pass) {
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

void Checkpointer::drop_outdated_checkpoints(Thread& thread, Keeper& keeper) const {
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

void Checkpointer::report_unreached_location() {
  if (!recovers() || is_location_reached_) return;
  const char* problem = !location_ ? "the program never waited for a connection or an event"
                        : location_->has_matched() ? "the program never got there"
                                                   : "it matches no code that has been loaded";
  gap({"checkpoint-unreached", location_ ? "--checkpoint-at " + location_->text() : "rollback",
       std::string(problem) + ", so there is no checkpoint to roll back to"},
      true);
}

}  // namespace mvee
