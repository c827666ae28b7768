#include "ghumvee/process/hidden_memory.h"

#include <sys/syscall.h>

#include "ghumvee/base/random.h"
#include "ghumvee/process/hardening.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/screening.h"
#include "ghumvee/tracee/kernel_patch.h"
#include "ghumvee/tracee/lending.h"
#include "ipmon/image.h"
#include "replication/staging.h"

namespace mvee {
namespace {

using replication::align_up;
using replication::kFreshMapping;
using replication::kPageSize;
using replication::kReadWrite;

// Each variant's hidden mappings lie at places of their own, so that one says nothing of another.
// `address` is 0 for a new place. All but the last `open_size` bytes go behind the protection key.
bool map_hidden(Thread& thread, unsigned variant, uint64_t& address, uint64_t size,
                const Descriptor* file, uint64_t open_size = 0) {
  Task& task = thread.task(variant);
  const int64_t fd = file == nullptr ? 0 : lend(task, thread.process->pids[variant], *file, O_RDWR);
  if (fd < 0) return false;
  const uint64_t flags =
      (file == nullptr ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED) |
      (address == 0 ? MAP_FIXED_NOREPLACE : MAP_FIXED);
  const Range zone = thread.run.variants[variant].map.at(replication::zone::kHidden);
  int64_t result = -EEXIST;
  for (int attempt = 0; attempt < 8 && result == -EEXIST; ++attempt) {
    const uint64_t place = address != 0 ? address : loader::draw_place(zone, size, secret_random);
    result = task.call(SYS_mmap, {place, size, kReadWrite, flags, static_cast<uint64_t>(fd), 0});
  }
  if (file != nullptr) task.call(SYS_close, {static_cast<uint64_t>(fd)});
  if (result < 0) return false;
  const auto start = static_cast<uint64_t>(result);
  if (!put_behind_key(thread, variant, {start, start + size - open_size})) {
    task.call(SYS_munmap, {start, size});
    return false;
  }
  address = start;
  task.call(SYS_madvise, {address, size, MADV_DONTFORK});
  thread.space().hidden.ranges[variant][address + align_up(size)] = address;
  return true;
}

bool map_ipmon_code(Task& task) {
  const uint64_t address = task.runtime().ipmon();
  const std::span<const uint8_t> image = ipmon::image();
  return task.call(SYS_mmap, {address, image.size(), kReadWrite, kFreshMapping}) >= 0 &&
         task.memory().write(address, image.data(), image.size()) &&
         task.call(SYS_mprotect, {address, image.size(), PROT_READ | PROT_EXEC}) == 0;
}

bool attach_space(Thread& thread) {
  AddressSpace& space = thread.space();
  HiddenMemory& hidden = space.hidden;
  const auto& group = thread.group().block;
  if (!group.file() || !space.block.file()) return false;
  take_protection_key(thread);
  for (unsigned v = 0; v < thread.size(); ++v) {
    if ((!space.has_ipmon_code && !map_ipmon_code(thread.task(v))) ||
        !map_hidden(thread, v, hidden.group_block[v], group.size(), &group.file()) ||
        !map_hidden(thread, v, hidden.process_block[v], space.block.size(), &space.block.file())) {
      return false;
    }
  }
  return space.has_ipmon_code = true;
}

void add_agent(const Thread& thread, unsigned variant, ipmon::ThreadBlock& block) {
  const AddressSpace& space = thread.space();
  block.clocks = reinterpret_cast<agents::ClockBlock*>(space.hidden.clock_block[variant]);
  block.agent = space.thread_mode == ThreadMode::Total     ? agents::Agent::Total
                : space.thread_mode == ThreadMode::Partial ? agents::Agent::Partial
                                                           : agents::Agent::Wall;
  // Another thread may learn of a call's effect, and then rely on what this one stored before it.
  if (block.policy == replication::Policy::Execution)
    block.policy = replication::Policy::Disclosure;
  if (thread.size() == 1 || thread.run.settings.disable_agent) return;
  const uint64_t image = thread.task(variant).runtime().ipmon();
  block.porch.begin_operation = image + ipmon::header().begin_operation;
  block.porch.end_operation = image + ipmon::header().end_operation;
}

// The patched kernel does that itself.
bool exchanges_gs(const Thread& thread) {
  return thread.run.settings.share_gs && !thread.space().kernel_hands_over;
}

void add_guards(const Thread& thread, unsigned variant, ipmon::ThreadBlock& block) {
  const AddressSpace& space = thread.space();
  for (const Variant& each : thread.run.variants) block.hidden_zones.add(each.map);
  if (watches_loader(thread)) {
    const uint64_t start = space.interpreter.start;
    block.watched_code = space.interpreter.shifted(thread.run.translate(start, variant) - start);
  }
  if (space.protection_key == 0) return;
  const unsigned shift = 2 * space.protection_key;
  block.closing_bit = PKEY_DISABLE_ACCESS << shift;
  block.porch.other_keys = ~(uint32_t{PKEY_DISABLE_ACCESS | PKEY_DISABLE_WRITE} << shift);
}

void fill_thread_blocks(Thread& thread) {
  Run& run = thread.run;
  const HiddenMemory& hidden = thread.space().hidden;
  const PerVariant& group = thread.own_group.group ? thread.own_group.block : hidden.group_block;
  for (unsigned v = 0; v < thread.size(); ++v) {
    Task& task = thread.task(v);
    ipmon::ThreadBlock block{
        .self = reinterpret_cast<ipmon::ThreadBlock*>(task.ipmon_block),
        .attention = task.has_attention() ? 1U : 0U,
        .key = uint64_t{run.variants[v].key} << 32,
        .group = reinterpret_cast<replication::GroupBlock*>(group[v]),
        .process = reinterpret_cast<replication::ProcessBlock*>(hidden.process_block[v]),
        .leader_map = thread.space().map_of(0),
        .own_map = thread.space().map_of(v),
        .gs_exchange = reinterpret_cast<ipmon::GsExchange*>(
            exchanges_gs(thread) ? task.runtime().gs_exchange() : 0),
        .staging = v == 0 ? ipmon::staging_below(task.ipmon_block) : 0,
        .tsc_scale = run.tsc_scale(),
        .variant = v,
        .variants = run.readers_end(),
        .seat = thread.seat,
        .level = run.settings.ipmon,
        .policy = run.settings.policy,
        .monitor_reads_log = run.observer.reads_log(),
        .traps_counter = run.nodes != nullptr && run.nodes->has_foreign_builds(),
        .passes_gate_once = thread.space().kernel_hands_over,
        .temporal_chance = static_cast<uint64_t>(run.settings.relax_temporal * 0x1p32),
    };
    if (run.origin != nullptr) {
      block.leader_map = run.origin->leader_map();
      block.has_remote_leader = true;
    }
    if (thread.space().is_parallel()) add_agent(thread, v, block);
    add_guards(thread, v, block);
    task.memory().put(task.ipmon_block, block);
    if (!thread.space().owns_gs && !run.settings.share_gs)
      task.registers.set_ipmon_base(monitor_gs(thread, v));
  }
  share_screening(thread);
}

bool attach_thread(Thread& thread) {
  HiddenMemory& hidden = thread.space().hidden;
  PerVariant blocks{};
  if (hidden.spare_thread_blocks.empty()) {
    for (unsigned v = 0; v < thread.size(); ++v) {
      const uint64_t staging = v == 0 ? replication::kStagingSize : 0;
      const uint64_t size = staging + ipmon::kThreadMappingSize + kPageSize;
      if (!map_hidden(thread, v, blocks[v], size, nullptr, kPageSize)) return false;
      blocks[v] += staging + ipmon::kThreadBlockOffset;
    }
  } else {
    blocks = hidden.spare_thread_blocks.back();
    hidden.spare_thread_blocks.pop_back();
  }
  for (unsigned v = 0; v < thread.size(); ++v) {
    thread.task(v).ipmon_block = blocks[v];
    if (thread.space().kernel_hands_over)
      enable_ipmon(thread.task(v), blocks[v] + ipmon::kPorchOffset);
  }
  fill_thread_blocks(thread);
  name_running_thread(thread);
  if (Nodes* nodes = thread.run.nodes) nodes->attached_ipmon(thread);
  if (Origin* origin = thread.run.origin) origin->attached_ipmon(thread);
  return true;
}

}  // namespace

bool watches_loader(const Thread& thread) {
  const Nodes* nodes = thread.run.nodes;
  return thread.space().thread_mode != ThreadMode::Serial ||
         (nodes != nullptr && nodes->has_other_builds());
}

bool rules_out_ipmon(const AddressSpace& space) {
  return space.hidden.impossible || (space.owns_gs && !space.kernel_hands_over);
}

bool ensure_ipmon(Thread& thread) {
  HiddenMemory& hidden = thread.space().hidden;
  if (rules_out_ipmon(thread.space())) return false;
  hidden.attached = hidden.attached || attach_space(thread);
  hidden.impossible = !hidden.attached;
  return hidden.attached && (thread.uses_ipmon() || attach_thread(thread));
}

bool attach_agents(Thread& thread) {
  AddressSpace& space = thread.space();
  if (space.owns_gs || !ensure_ipmon(thread)) return false;
  const auto& clocks = space.clocks.emplace(true, agents::ClockBlock::size_for(thread.size()));
  for (unsigned v = 0; v < thread.size(); ++v) {
    if (clocks.file() &&
        map_hidden(thread, v, space.hidden.clock_block[v], clocks.size(), &clocks.file())) {
      continue;
    }
    space.clocks.reset();
    return false;
  }
  fill_thread_blocks(thread);
  thread.run.update_outcome([](Outcome& outcome) {
    if (outcome.hardening) outcome.hardening->hidden_gs = false;
  });
  return true;
}

void attach_parallel_thread(Thread& thread) {
  OwnGroup& own = thread.own_group;
  const auto& block = own.group->block;
  bool is_mapped = static_cast<bool>(block.file());
  for (unsigned v = 0; is_mapped && v < thread.size(); ++v) {
    is_mapped =
        own.block[v] != 0 || map_hidden(thread, v, own.block[v], block.size(), &block.file());
  }
  if (!is_mapped || !attach_thread(thread)) {
    throw Failure("there is no room for the log of another thread of " + thread.process->path);
  }
}

void name_running_thread(const Thread& thread) {
  if (!exchanges_gs(thread) || !thread.space().has_ipmon_code) return;
  for (const auto& task : thread.tasks) {
    const uint64_t porch = task->ipmon_block == 0 ? 0 : task->ipmon_block + ipmon::kPorchOffset;
    task->memory().put(task->runtime().gs_exchange(), porch);
  }
}

void remap_group_block(Thread& thread, const Group& group) {
  HiddenMemory& hidden = thread.space().hidden;
  for (unsigned v = 0; hidden.attached && v < thread.size(); ++v) {
    if (!map_hidden(thread, v, hidden.group_block[v], group.block.size(), &group.block.file())) {
      throw Failure("cannot give IP-MON the log of the process that it now shares memory with");
    }
  }
}

bool ensure_staging(Thread& thread) {
  if (thread.staging != 0) return true;
  std::vector<uint64_t>& spare = thread.space().hidden.spare_staging;
  // GHUMVEE has the program's calls run with the key closed.
  constexpr uint64_t kSize = replication::kStagingSize;
  if (spare.empty()) return map_hidden(thread, 0, thread.staging, kSize, nullptr, kSize);
  thread.staging = spare.back();
  spare.pop_back();
  return true;
}

void recycle_thread_block(Thread& thread) {
  if (thread.staging != 0)
    thread.space().hidden.spare_staging.push_back(std::exchange(thread.staging, 0));
  if (!thread.uses_ipmon()) return;
  PerVariant& blocks = thread.space().hidden.spare_thread_blocks.emplace_back();
  for (unsigned v = 0; v < thread.size(); ++v) {
    blocks[v] = std::exchange(thread.task(v).ipmon_block, 0);
  }
}

uint64_t monitor_gs(const Thread& thread, unsigned variant) {
  const Task& task = thread.task(variant);
  if (thread.run.settings.share_gs) return 0;
  // The patched kernel loads IP-MON's `gs` for a call, but the agents are entered without it.
  const bool is_hidden = thread.space().kernel_hands_over && !thread.space().is_parallel();
  if (task.ipmon_block != 0 && !is_hidden) return task.ipmon_block + ipmon::kPorchOffset;
  return thread.run.uses_ipmon() ? task.runtime().idle_block() : 0;
}

}  // namespace mvee
