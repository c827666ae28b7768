// The leader's side: record the call, wait for agreement if the policy says so, run it, and
// publish what came back.
#include <sys/select.h>
#include <sys/signalfd.h>

#include "ipmon/copying.h"
#include "ipmon/deferring.h"
#include "ipmon/descriptors.h"
#include "ipmon/log_writer.h"
#include "ipmon/recorder.h"
#include "ipmon/roles.h"
#include "replication/bookkeeping.h"
#include "replication/cut_writes.h"
#include "replication/epoll.h"
#include "replication/results.h"
#include "replication/staging.h"
#include "syscalls/codec/inputs.h"
#include "syscalls/codec/outputs.h"

namespace mvee::ipmon {
namespace {

using replication::DescriptorKind;
using replication::Entry;
using replication::Ring;
using syscalls::Arguments;
using syscalls::Call;
using syscalls::Kind;

class Leader {
 public:
  explicit Leader(ThreadBlock& thread)
      : thread_(thread), group_(*thread.group), log_(thread), descriptors_(thread) {}

  bool run(const Call& call, const Arguments& args, int64_t& result) {
    if (is_due_for_recovery(call.number)) return false;
    if (!is_allowed(call, args) || !record(&call, call.number, args)) return false;
    if (keeps_books()) books(call.number).before(args);
    epoll_event event{};
    if (call.effect && defer_write(thread_, call, args, result)) {
      if (thread_.policy != replication::Policy::Execution) request_->flags |= Entry::kDeferred;
    } else {
      result = perform(call, args, event);
    }
    const bool is_special = call.may_block && needs_monitor_after(call, args, result);
    const auto slot = static_cast<uint32_t>(event.data.u64);
    const uint8_t flags = append_result(call.number, result, slot, is_special);
    if (result != IPMON_NOT_RUN) {
      if (has_arguments(call)) walk_outputs(call, args, result, memory_, *this);
      update_tables(call, args, result, slot);
    }
    return finish(flags, result);
  }

  bool read_tsc(int64_t& ticks) {
    record(nullptr, replication::kReadTsc, {});
    if (keeps_books()) books(replication::kReadTsc).before({});
    log_.take_turns();
    ticks = static_cast<int64_t>(
        replication::time_stamp(now(thread_, CLOCK_MONOTONIC_RAW), thread_.tsc_scale));
    return finish(append_result(replication::kReadTsc, ticks, 0, false), ticks);
  }

  // The sink for walk_outputs.
  void span(uint8_t argument, uint64_t address, uint64_t filled, uint64_t capacity) {
    uint64_t left = filled < capacity ? filled : capacity;
    do {
      uint32_t size = left < Ring::kOutputChunk ? left : Ring::kOutputChunk;
      Entry& entry = log_.begin_entry(Entry::Kind::Output, 0);
      // The kernel reports the full length of an address that it has cut short.
      while (size != 0 && !ProgramMemory::read(address, entry.payload(), size)) {
        const uint64_t last_page = replication::align_down(address + size - 1);
        left = size = last_page > address ? last_page - address : 0;
      }
      address += size;
      left -= size;
      entry.value = static_cast<int64_t>(left);
      entry.extra = argument;
      log_.end_entry(size);
      if (left != 0) log_.publish();
    } while (left != 0);
  }

 private:
  [[nodiscard]] bool keeps_books() const { return thread_.process->ledger.is_kept != 0; }
  [[nodiscard]] replication::Bookkeeper books(uint64_t number) const {
    return {thread_.process->ledger, thread_.seat, number};
  }
  [[nodiscard]] bool is_due_for_recovery(uint64_t number) const {
    return keeps_books() &&
           (books(number).is_due_for_checkpoint() || books(number).is_due_for_injection());
  }

  [[nodiscard]] int64_t pass_gate(const Call& call, Arguments args) const {
    args[call.key_argument] = static_cast<uint32_t>(args[call.key_argument]) | thread_.key;
    return ipmon_program_call(call.number, args.data());
  }

  int64_t perform(const Call& call, const Arguments& args, epoll_event& event) {
    const bool will_wait = descriptors_.will_wait(call, args);
    if (!may_be_changed(call, args, will_wait)) return perform(call, args, will_wait, event);
    InputCopies copies(call, args, replication::input_area(thread_.staging), memory_);
    if (!copy_inputs(thread_, call, *request_, copies)) return IPMON_NOT_RUN;
    return copies.finish(perform(call, copies.arguments(), will_wait, event));
  }

  // Whether another thread may run before the kernel has read the call's input.
  bool may_be_changed(const Call& call, const Arguments& args, bool will_wait) {
    if (!call.effect && !will_wait) return false;
    if (thread_.clocks != nullptr) return InputCopies::concerns(call);
    const bool has_company = group_.has_several_threads.load(std::memory_order_relaxed) != 0 ||
                             (group_.sharing & replication::GroupBlock::kMapsObjects) != 0;
    return has_company && InputCopies::concerns(call) &&
           (will_wait || descriptors_.may_wait(call, args));
  }

  int64_t perform(const Call& call, const Arguments& args, bool will_wait, epoll_event& event) {
    const bool has_effect = call.effect && !descriptors_.is_silent_close(call, args);
    const bool sends_queue =
        log_.has_deferred_writes() && (has_effect || will_wait || !may_overtake_writes(call));
    const bool needs_agreement =
        thread_.policy == replication::Policy::Comprehensive ||
        (thread_.policy == replication::Policy::Disclosure && (has_effect || sends_queue));
    // On another core the follower had better stay awake, and wake the next one from there.
    const bool ends_turn = needs_agreement && will_wait && group_.has_several_threads != 0 &&
                           group_.readers[1].cpu == current_cpu();
    if (ends_turn) request_->flags |= Entry::kLastOfTurn;
    if (needs_agreement) log_.await_agreement();
    if (sends_queue) log_.send_deferred_writes();
    if (ends_turn) group_.batons_free = 1;
    if (call.effect && !has_effect) request_->flags |= Entry::kDeferred;
    if (!will_wait && !call.effect) log_.take_turns();

    if (replication::registers_epoll_data(call)) return run_epoll_ctl(call, args, event);
    if (will_wait) return run_blocking(call, args);
    // A write to a file has no copy of its input, so its token is never taken.
    const bool may_lose_token = call.effect ? descriptors_.may_wait(call, args) : call.may_block;
    return may_lose_token ? run_seldom_blocking(call, args) : pass_gate(call, args);
  }

  int64_t run_blocking(const Call& call, const Arguments& args) {
    const bool is_staged = group_.has_several_threads.load(std::memory_order_relaxed) != 0;
    replication::Staging staging(call, args, thread_.staging, memory_);
    const Arguments& actual = is_staged ? staging.fill() : args;
    log_.release_token();
    const int64_t result =
        finish_write(call.number, actual, attempt(call, actual), memory_,
                     [this](uint64_t number, const Arguments& rest) {
                       thread_.process->ledger.callers[thread_.seat].has_sent_part = 1;
                       const Call* plain = find_relaxed_call(number, rest);
                       return plain != nullptr ? attempt(*plain, rest) : replication::Attempt{};
                     });
    log_.acquire_token();
    return is_staged && result != IPMON_NOT_RUN ? staging.empty(result) : result;
  }

  replication::Attempt attempt(const Call& call, const Arguments& args) {
    thread_.was_disturbed = false;
    const int64_t result = pass_gate(call, args);
    return {result, thread_.was_disturbed && !thread_.passes_gate_once};
  }

  int64_t run_seldom_blocking(const Call& call, const Arguments& args) {
    int64_t result = 0;
    if (!log_.keep_token_through([&] { result = pass_gate(call, args); })) {
      thread_.process->descriptors.mark(args[0], replication::DescriptorKinds::kNonBlocking, false);
    }
    return result;
  }

  // Only GHUMVEE can give each variant its own pointers back. A descriptor can become special while
  // a call blocks on it.
  [[nodiscard]] bool needs_monitor_after(const Call& call, const Arguments& args,
                                         int64_t result) const {
    if (call.args[0].kind != Kind::Descriptor) return false;
    const DescriptorKind kind = thread_.process->descriptors.get(args[0]);
    if (kind != DescriptorKind::Signals) return kind == DescriptorKind::Special;
    for (int64_t at = offsetof(signalfd_siginfo, ssi_ptr); at < result;
         at += sizeof(signalfd_siginfo)) {
      uint64_t pointer = 0;
      if (!ProgramMemory::read(args[1] + at, &pointer, sizeof pointer) || pointer != 0) return true;
    }
    return false;
  }

  int64_t run_epoll_ctl(const Call& call, Arguments args, epoll_event& event) {
    if (substitute_epoll_data(thread_.process->epoll, args, memory_, event)) {
      if (event.data.u64 == replication::EpollTable::kFull) return -ENOSPC;
      args[replication::kEpollEventArgument] = address_of(&event);
    }
    return pass_gate(call, args);
  }

  // GHUMVEE can tell a pointer that a process sends to itself from a leak.
  [[nodiscard]] bool carries_pointers(const Call& call, const Arguments& args) const {
    if (!replication::may_carry_pointers(call.number, args)) return false;
    uint64_t word = 0;
    for (uint64_t offset = 0; offset + sizeof word <= args[2]; offset += sizeof word) {
      if (!ProgramMemory::read(args[1] + offset, &word, sizeof word)) break;
      if (thread_.own_map.contains(word)) return true;
    }
    return false;
  }

  // A line of a log may differ in length too, which only GHUMVEE can make up for.
  bool is_cleared(const Call& call, uint64_t fd, DescriptorKind kind) {
    using replication::DescriptorKinds;
    const DescriptorKinds& cache = thread_.process->descriptors;
    if (!cache.is_guarded(kind)) return true;
    is_tolerated_ = cache.has(fd, DescriptorKinds::kTolerated) && call.number == SYS_pwrite64;
    return is_tolerated_ || cache.has(fd, DescriptorKinds::kCompared);
  }

  bool is_allowed(const Call& call, const Arguments& args) {
    if ((group_.sharing & replication::GroupBlock::kHoldsStores) != 0 &&
        replication::is_record_lock(call.number, args)) {
      return false;
    }
    syscalls::Level needed = call.relaxed_from.file;
    for (unsigned index = 0; has_arguments(call) && index < args.size(); ++index) {
      const Kind kind = call.args[index].kind;
      if (kind == Kind::Descriptor) {
        const DescriptorKind descriptor = descriptors_.kind_of(args[index]);
        if (descriptor == DescriptorKind::Special) return false;
        if (descriptor == DescriptorKind::Signals && call.number == SYS_readv) return false;
        if (replication::is_plain_write(call.number) && !is_cleared(call, args[index], descriptor))
          return false;
        if (is_own_channel(descriptor) && carries_pointers(call, args)) return false;
        if (descriptor == DescriptorKind::Socket || descriptor == DescriptorKind::OwnSocket) {
          needed = call.relaxed_from.socket;
          log_.note_socket_call();
        }
      } else if (kind == Kind::ClosedDescriptor) {
        if (thread_.process->descriptors.get(args[index]) >= DescriptorKind::Signals) return false;
      } else if (kind == Kind::SignalMask) {
        if (args[index] != 0) return false;
      } else if (kind == Kind::SignalMaskPair) {
        if (temporary_mask(call, args, memory_) != 0) return false;
      }
    }
    // How much of a larger set the kernel reads depends on the size of its descriptor table.
    const bool selects = call.number == SYS_select || call.number == SYS_pselect6;
    if (selects && static_cast<uint32_t>(args[0]) > FD_SETSIZE) return false;
    if (thread_.temporal_chance == 0) return needed <= thread_.level;
    uint32_t& recent = group_.seat(thread_.seat).recent_calls;
    const uint32_t sequence = replication::Approvals::extend(recent, call.number);
    if (needed > thread_.level && (needed > syscalls::Level::Full || !is_exempt(sequence))) {
      return false;
    }
    recent = sequence;
    return true;
  }

  [[nodiscard]] bool is_exempt(replication::Approvals::Sequence sequence) const {
    uint32_t draw = 0;
    return thread_.process->approvals.is_habit(sequence, [this] { return now(thread_); }) &&
           own_call(thread_, SYS_getrandom, {address_of(&draw), sizeof draw}) == sizeof draw &&
           draw < thread_.temporal_chance;
  }

  bool record(const Call* call, uint16_t number, Arguments args) {
    Entry& entry = log_.begin_entry(Entry::Kind::Call, number);
    request_ = &entry;
    if (is_tolerated_) {
      if (thread_.hidden_zones.contains(args[1])) return false;
      entry.flags = Entry::kTolerated;
      args[1] = 0;
    }
    Recorder recorder(thread_, entry, args);
    if (call != nullptr && has_arguments(*call)) walk_inputs(*call, args, memory_, recorder);
    if (recorder.done()) return false;
    log_.end_entry(recorder.size());
    return true;
  }

  uint8_t append_result(uint16_t number, int64_t result, uint32_t slot, bool must_trap) {
    Entry& entry = log_.begin_entry(Entry::Kind::Result, result);
    entry.extra = slot;
    if (result == IPMON_NOT_RUN) {
      entry.flags = Entry::kNotRun;
    } else {
      ++group_.in_process_calls[number];
      must_trap |= __atomic_load_n(&thread_.attention, __ATOMIC_RELAXED) != 0;
      if (must_trap) entry.flags = Entry::kThenTrap;
    }
    log_.end_entry(0);
    return entry.flags;
  }

  void update_tables(const Call& call, const Arguments& args, int64_t result, uint32_t slot) {
    replication::ProcessBlock& process = *thread_.process;
    descriptors_.note_call(call, args, result);
    if (keeps_books()) books(call.number).after(args, result, memory_, log_.has_deferred_writes());
    if (replication::registers_epoll_data(call) && result == 0) {
      remember_epoll_data(process.epoll, 0, slot, args, memory_);
    }
    if (replication::returns_epoll_data(call)) {
      restore_epoll_data(process.epoll, 0, args, result, memory_);
    }
  }

  bool finish(uint8_t flags, int64_t result) {
    log_.publish();
    if (flags == Entry::kThenTrap) {
      thread_.result = result;
      thread_.completed = 1;
    }
    return flags == 0;
  }

  ThreadBlock& thread_;
  replication::GroupBlock& group_;
  LogWriter log_;
  Descriptors descriptors_;
  ProgramMemory memory_;
  Entry* request_ = nullptr;
  bool is_tolerated_ = false;
};

}  // namespace

bool lead(ThreadBlock& thread, uint64_t number, const Arguments& args, int64_t& result) {
  if (thread.attention != 0) return false;
  if (number == replication::kReadTsc) {
    return thread.level != syscalls::Level::Off && !thread.traps_counter &&
           Leader(thread).read_tsc(result);
  }
  const Call* call = find_relaxed_call(number, args);
  return call != nullptr && Leader(thread).run(*call, args, result);
}

}  // namespace mvee::ipmon
