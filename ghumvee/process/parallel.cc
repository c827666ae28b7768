#include "ghumvee/process/parallel.h"

#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "ghumvee/image/atomics.h"
#include "ghumvee/image/debug_files.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

void set_mode(Thread& thread, ThreadMode mode) {
  thread.space().thread_mode = mode;
  if (!thread.process->is_first_program) return;
  thread.run.update_outcome([mode](Outcome& outcome) { outcome.threads = mode; });
}

bool is_libc(const CodeMapping& mapping) {
  return mapping.code->object->layout().section("__libc_IO_vtables") != nullptr;
}

std::optional<uint64_t> unordered_atomic(const Thread& thread, const CodeMapping& mapping) {
  // ld.so takes its locks through the C library.
  if (thread.space().interpreter.contains(mapping.range.start)) return std::nullopt;
  const Code& code = *mapping.code;
  return code.unordered_atomic.get([&] { return image::first_unordered_atomic(*code.object); });
}

// Says why not, if they cannot.
bool can_run_in_parallel(Thread& thread) {
  const AddressSpace& space = thread.space();
  const auto decline = [&](const std::string& reason) {
    thread.report_gap("serial-threads", thread.process->path,
                      reason + ", so its threads run one at a time");
    return false;
  };
  if (space.heap_code.size() != 0) return decline("the scattered layout's heap takes no locks");
  if (!space.shared.empty() || thread.group().has_others()) {
    return decline("it shares memory with other processes");
  }
  const auto is_patched_libc = [](const auto& entry) {
    return is_libc(entry.second) && image::uses_agents(*entry.second.code->object);
  };
  if (std::ranges::none_of(space.code, is_patched_libc)) {
    return decline("scripts/runtime has built no stand-in for its C library");
  }
  const bool is_forced = thread.run.settings.threads != ThreadMode::Auto;
  for (const auto& [end, mapping] : space.code) {
    const std::optional<uint64_t> atomic = unordered_atomic(thread, mapping);
    if (!atomic) continue;
    thread.run.observer.unordered_atomic(thread, mapping, *atomic, is_forced);
    if (!is_forced) return false;
  }
  return attach_agents(thread) || decline("IP-MON cannot be mapped into it");
}

}  // namespace

void choose_thread_mode(Thread& thread, const Code& executable) {
  const Settings& settings = thread.run.settings;
  if (settings.threads != ThreadMode::Auto) return set_mode(thread, settings.threads);
  const bool is_prepared = settings.ipmon != syscalls::Level::Off && settings.keeps_offsets() &&
                           image::uses_agents(*executable.object) && settings.has_runtime();
  set_mode(thread, is_prepared ? ThreadMode::Clocks : ThreadMode::Serial);
}

void substitute_library(Thread& thread, uint64_t fd) {
  Task& leader = thread.leader();
  const Descriptor file = reopen(leader, thread.process->pid(), fd);
  const std::shared_ptr<const Code> code = thread.run.code.get(file);
  const image::Bytes id = code ? image::build_id_of(*code->object) : image::Bytes{};
  if (id.empty()) return;
  const std::string path =
      fmt::format("{}/{:02x}", thread.run.settings.stand_ins, fmt::join(id, ""));
  const Descriptor stand_in(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const int64_t lent = stand_in ? lend(leader, thread.process->pid(), stand_in, O_RDONLY) : -1;
  if (lent < 0) return;
  leader.call(SYS_dup3, {static_cast<uint64_t>(lent), fd, O_CLOEXEC});
  leader.call(SYS_close, {static_cast<uint64_t>(lent)});
}

void check_atomics(Thread& thread, const CodeMapping& mapping) {
  if (const std::optional<uint64_t> atomic = unordered_atomic(thread, mapping)) {
    thread.run.observer.unordered_atomic(thread, mapping, *atomic, true);
  }
}

void try_parallel_threads(Thread& thread) {
  AddressSpace& space = thread.space();
  if (space.thread_mode == ThreadMode::Serial || space.is_parallel()) return;
  if (!can_run_in_parallel(thread)) return set_mode(thread, ThreadMode::Serial);
  if (thread.run.settings.disable_agent) {
    thread.report_gap("agent-disabled", thread.process->path, "nothing orders its threads");
  }
  thread.own_group = {thread.process->group, space.hidden.group_block};
  thread.group().is_parallel = true;
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    space.block->private_memory[variant].has_arena_heaps = true;
  }
  thread.station().placement.scatter();
  thread.enter_monitor();
}

OwnGroup take_own_group(Thread& creator) {
  std::vector<OwnGroup>& spare = creator.space().hidden.spare_groups;
  if (spare.empty()) spare.push_back({std::make_shared<Group>(creator.run)});
  OwnGroup own = std::move(spare.back());
  spare.pop_back();
  own.group->block->shadowed = creator.group().block->shadowed;
  return own;
}

void order_memory_call(Thread& thread, const std::function<void()>& action) {
  using agents::kBusy;
  const auto clock = [&](unsigned variant) -> agents::LogicalClock& {
    return (*thread.space().clocks)->clock(variant, agents::ClockBlock::kMemoryClock);
  };
  // Whoever is in the way may need GHUMVEE before it can go on.
  const auto nap = [&] {
    thread.leave_monitor();
    thread.wait(Clock::now() + std::chrono::microseconds(50));
    thread.enter_monitor();
  };
  uint32_t time = 0;
  while (((time = clock(0).fetch_or(kBusy)) & kBusy) != 0) nap();
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    while ((clock(variant).load() & ~kBusy) != time) nap();
  }
  action();
  for (unsigned variant = thread.size(); variant-- > 0;) {
    clock(variant) = time + agents::kTick;
    syscall(SYS_futex, &clock(variant), FUTEX_WAKE, INT_MAX);
  }
}

void freeze_siblings(Thread& thread) {
  if (!thread.space().is_parallel()) return;
  for (Thread* other : thread.process->threads) {
    if (other == &thread || other->has_exited) continue;
    other->leader().set_attention(true);
    // Without its token the leader is in a call, after which it traps. A stop would cut a write
    // short.
    const bool is_in_call = other->group().block->token.owner() != other->seat;
    for (unsigned v = is_in_call ? 1 : 0; v < other->size(); ++v) other->task(v).freeze();
  }
}

void settle_siblings(Thread& thread) {
  using namespace std::chrono_literals;
  const auto is_settled = [&](const Thread* other) {
    return other == &thread || other->has_exited ||
           (other->group().block->in_operation == 0 && other->group().is_read());
  };
  while (thread.space().is_parallel()) {
    freeze_siblings(thread);
    for (const Clock::time_point end = Clock::now() + 20ms; Clock::now() < end;) {
      if (std::ranges::all_of(thread.process->threads, is_settled)) return;
      thread.wait(Clock::now() + 100us);
    }
    // One of them may be waiting for a clock that GHUMVEE holds for another.
    thread.leave_monitor();
    thread.enter_monitor();
  }
}

}  // namespace mvee
