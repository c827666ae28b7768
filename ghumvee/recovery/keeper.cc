#include "ghumvee/recovery/keeper.h"

#include <sys/syscall.h>

#include <cstring>

#include "ghumvee/process/peer.h"
#include "ghumvee/process/signals.h"
#include "ghumvee/recovery/ledger.h"
#include "ghumvee/recovery/unusable.h"

namespace mvee {

using replication::Ledger;

struct Checkpoint {
  struct CodePlace {
    Range range;
    const Code* code;
    bool was_writable;
  };

  Clock::time_point time = Clock::now();
  uint64_t round = 0;
  bool is_unproven = false;  // no client has been served between the last rollback and it
  uint64_t memory_calls = 0;
  uint64_t forks = 0;

  CrewImage crew;
  std::optional<SavedDescriptors> descriptors;
  std::list<Snapshot> snapshots;
  SignalActions actions;
  std::vector<CodePlace> code;
  replication::Allocator code_room;
  replication::Allocator mapped_room;
  std::vector<replication::PrivateMemory> private_memory;
  std::map<uint64_t, IoContext> io_contexts;
};

namespace {

using namespace std::chrono_literals;

constexpr size_t kKeptCheckpoints = 4;
constexpr Clock::duration kOldestAge = 10s;
constexpr unsigned kMostTurns = 16;

// A checkpoint gives way after 3 divergences in a row that no input explains, or after 2,000 that
// hostile input might. Clients must not be able to wipe the state out with a few requests.
constexpr unsigned kMostStrikes = 2000;
constexpr unsigned kUnexplained = kMostStrikes / 3 + 1;

void check_supported(const Thread& thread) {
  if (!thread.space().shared.empty() || thread.group().has_other_processes()) {
    throw Unusable{"it has writable shared memory"};
  }
  if (ledger_of(thread).hides_memory != 0) throw Unusable{"it uses MADV_DONTFORK"};
}

void check_code(const AddressSpace& space, const Checkpoint& checkpoint) {
  for (const auto& [range, code, was_writable] : checkpoint.code) {
    const CodeMapping* now = space.code_at(range.start);
    if (now == nullptr || now->code.get() != code || now->was_writable != was_writable ||
        now->range.start != range.start || now->range.end != range.end) {
      throw Unusable{"code has been unmapped or made writable since"};
    }
  }
}

// The replies of the round that has ended in a divergence may not have left.
void abandon_round(Ledger& ledger) {
  const uint32_t last = std::min(ledger.highest_connection, Ledger::kDescriptors - 1);
  for (Ledger::Stream& stream : std::span(ledger.streams).first(last + 1)) {
    if (stream.used == ledger.round) stream.broken = ledger.round;
  }
  end_round(ledger, false);
}

}  // namespace

void restore_actions(Thread& thread, const SignalActions& actions) {
  for (unsigned v = 0; v < thread.size(); ++v) {
    const Arrival& arrival = thread.arrivals[v];
    if (arrival.kind == Arrival::Kind::Fault)
      repair_forced_signal(thread, v, arrival.signal.si_signo);
  }
  for (int signal = 1; signal < NSIG; ++signal) {
    SignalAction& present = (*thread.process->actions)[signal];
    if (std::memcmp(&present, &actions[signal], sizeof present) == 0) continue;
    present = actions[signal];
    for (unsigned v = 0; v < thread.size(); ++v) {
      Task& task = thread.task(v);
      SignalAction own = present;
      own.handler = thread.run.translate(own.handler, v);
      own.restorer = thread.run.translate(own.restorer, v);
      task.memory().put(task.runtime().scratch(), own);
      require_call(task, "restore a signal's action", SYS_rt_sigaction,
                   {static_cast<uint64_t>(signal), task.runtime().scratch(), 0, sizeof own.mask});
    }
  }
}

Keeper::Keeper(const AddressSpace* own) : space(own) {}
Keeper::~Keeper() = default;

void Keeper::take_checkpoint(Thread& thread, bool repeats_pass) {
  check_supported(thread);
  if (forks_elsewhere) throw Unusable{"its children go into another pid namespace"};
  Nodes* const nodes = thread.run.nodes;
  if (nodes != nullptr) nodes->settle(thread);
  const AddressSpace& own = thread.space();
  Ledger& ledger = ledger_of(thread);
  auto checkpoint = std::make_unique<Checkpoint>();
  // A call in progress is made anew after a rollback, so what it has taken by now would be lost.
  const auto takes_something = [&](const Ledger::Caller& caller) {
    return checkpoint->descriptors && checkpoint->descriptors->is_changed_by(caller);
  };
  for (unsigned turns = 0;
       turns == 0 || (turns < kMostTurns && let_calls_end(thread, takes_something)); ++turns) {
    checkpoint->crew = crew.capture(thread, repeats_pass);
    check_supported(thread);  // other threads may have had a turn
    end_round(ledger, true);
    const Checkpoint* previous = has_checkpoint() ? checkpoints_.back().get() : nullptr;
    checkpoint->descriptors.emplace(
        thread, previous != nullptr && previous->descriptors ? &*previous->descriptors : nullptr,
        is_forked);
  }
  checkpoint->round = ledger.round;
  checkpoint->is_unproven = served_at_rollback_ == ledger.served_rounds;
  checkpoint->memory_calls = ledger.memory_calls;
  checkpoint->forks = thread.process->forks;
  checkpoint->actions = *thread.process->actions;
  for (const auto& [end, mapping] : own.code) {
    checkpoint->code.push_back({mapping.range, mapping.code.get(), mapping.was_writable});
  }
  checkpoint->code_room = own.code_room;
  checkpoint->mapped_room = own.mapped_room;
  checkpoint->private_memory.assign(own.block->private_memory.begin(),
                                    own.block->private_memory.begin() + thread.size());
  checkpoint->io_contexts = own.io_contexts;

  bury_dropped(thread, dropped_.size() > kKeptCheckpoints * thread.size());
  checkpoints_.push_back(std::move(checkpoint));
  try {
    for (unsigned v = 0; v < thread.size(); ++v)
      checkpoints_.back()->snapshots.emplace_back(thread, v);
  } catch (...) {
    drop(checkpoints_.size() - 1);
    throw;
  }
  setback.clear();
  thin_out();
  if (nodes == nullptr) return;
  std::vector<uint64_t> rounds;
  rounds.reserve(checkpoints_.size());
  for (const auto& kept : checkpoints_) rounds.push_back(kept->round);
  nodes->checkpointed(thread, rounds);
}

// Keeps the newest three, and one that is up to some seconds old. Those that are unproven take each
// other's place, so that they push out none from before the trouble.
void Keeper::thin_out() {
  if (!checkpoints_.back()->is_unproven) {
    for (const auto& checkpoint : checkpoints_) checkpoint->is_unproven = false;
    while (checkpoints_.size() > kKeptCheckpoints) {
      drop(checkpoints_[2]->time - checkpoints_[0]->time > kOldestAge ? 0 : 1);
    }
  } else if (checkpoints_.size() > 1 && checkpoints_.end()[-2]->is_unproven) {
    drop(checkpoints_.size() - 2);
  }
}

void Keeper::drop(size_t index) {
  for (Snapshot& snapshot : checkpoints_[index]->snapshots) snapshot.kill();
  dropped_.splice(dropped_.end(), checkpoints_[index]->snapshots);
  checkpoints_.erase(checkpoints_.begin() + static_cast<ptrdiff_t>(index));
}

void Keeper::bury_dropped(Thread& thread, bool waits) {
  for (auto next = dropped_.begin(); next != dropped_.end();) {
    next = next->bury(thread, waits) ? dropped_.erase(next) : std::next(next);
  }
}

void Keeper::drop_all(Thread& thread) {
  while (has_checkpoint()) drop(0);
  bury_dropped(thread, true);
}

void Keeper::judge(Thread& thread, bool is_injected) {
  Ledger& ledger = ledger_of(thread);
  if (std::exchange(served_at_rollback_, ledger.served_rounds) != ledger.served_rounds) {
    strikes_ = 0;
    for (const auto& checkpoint : checkpoints_) checkpoint->is_unproven = false;
  }
  const bool is_explained =
      is_injected || ledger.present.has_new_input != 0 || ledger.present.has_silent_client != 0;
  abandon_round(ledger);
  strikes_ += is_explained ? 1 : kUnexplained;
  if (strikes_ <= kMostStrikes) return;
  strikes_ = 0;
  setback = "the program kept diverging after its checkpoint";
  if (has_checkpoint() && checkpoints_.back()->is_unproven) drop(checkpoints_.size() - 1);
  if (has_checkpoint()) drop(checkpoints_.size() - 1);
}

std::optional<Keeper::Rollback> Keeper::roll_back(Thread& thread) {
  while (has_checkpoint()) {
    Checkpoint& checkpoint = *checkpoints_.back();
    std::optional<unsigned> closed;
    try {
      // A page that is shared with a later snapshot would pass for unchanged.
      bury_dropped(thread, !setback.empty());
      closed = restore(thread, checkpoint);
      crew.reassign(thread, checkpoint.crew);
      if (Nodes* nodes = thread.run.nodes) {
        std::map<pid_t, Thread*> roles;
        for (const auto& [member, image] : checkpoint.crew) roles[image->tid] = member->thread;
        nodes->reassigned(thread, roles);
      }
      repeat_signals(thread, checkpoint.round);
      return Rollback{Clock::now() - checkpoint.time, *closed};
    } catch (const Unusable& unusable) {
      setback = "the checkpoint is of no use: " + unusable.reason;
    }
    if (closed) break;  // some of its threads may be back already
    drop(checkpoints_.size() - 1);
  }
  return std::nullopt;
}

unsigned Keeper::restore(Thread& thread, Checkpoint& checkpoint) {
  AddressSpace& own = thread.space();
  Ledger& ledger = ledger_of(thread);
  check_code(own, checkpoint);
  if (Nodes* nodes = thread.run.nodes) {
    if (auto obstacle = nodes->rewind(thread, checkpoint.round)) throw Unusable{*obstacle};
  }
  const Snapshot::Changes changes{
      .mappings = checkpoint.memory_calls != ledger.memory_calls,
      .sharing = checkpoint.forks != thread.process->forks || merges_equal_pages()};
  // Older checkpoints must know that the mappings have changed.
  if (changes.mappings) ++ledger.memory_calls;
  for (Snapshot& snapshot : checkpoint.snapshots) snapshot.restore(thread, changes);
  checkpoint.memory_calls = ledger.memory_calls;
  own.code_room = checkpoint.code_room;
  own.mapped_room = checkpoint.mapped_room;
  std::ranges::copy(checkpoint.private_memory, own.block->private_memory.begin());
  own.io_contexts = checkpoint.io_contexts;
  restore_actions(thread, checkpoint.actions);
  return checkpoint.descriptors ? checkpoint.descriptors->restore(thread) : 0;
}

void Keeper::note_signal(const Thread& thread, const siginfo_t& signal) {
  const int number = signal.si_signo;
  const bool is_repeated = (repeated_signals_ & signal_bit(number)) != 0;
  repeated_signals_ &= ~signal_bit(number);
  const bool is_sent = signal.si_code == SI_USER || signal.si_code == SI_QUEUE;
  const bool is_from_outside =
      is_sent ? signal.si_pid != thread.process->pid()
              : number == SIGCHLD ||
                    (signal.si_code == SI_KERNEL && number != SIGSEGV && number != SIGTRAP);
  if (!is_from_outside || !(*thread.process->actions)[number].has_handler()) return;
  Ledger& ledger = ledger_of(thread);
  ledger.present.has_new_input = 1;
  if (!is_repeated) signal_rounds_[number] = ledger.round;
}

void Keeper::repeat_signals(const Thread& thread, uint64_t round) {
  for (const auto& [number, delivered] : std::exchange(signal_rounds_, {})) {
    if (delivered < round) continue;
    repeated_signals_ |= signal_bit(number);
    kill(thread.process->pid(), number);
  }
}

}  // namespace mvee
