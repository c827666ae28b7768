// What GHUMVEE knows about the memory of one process. Addresses are the leader's unless a member
// has one for each variant.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "ghumvee/base/shared_memory.h"
#include "ghumvee/process/run.h"
#include "loader/plan/slices.h"
#include "replication/process_block.h"
#include "syncagents/agents/clocks.h"

namespace mvee {

using replication::Range;
using PerVariant = std::array<uint64_t, replication::kMaxVariants>;

// Part of an ELF object that is mapped executable.
struct CodeMapping {
  // Where the linker's `address` has come to lie, unless that is in another mapping of the object.
  [[nodiscard]] std::optional<uint64_t> locate(uint64_t address) const;

  Range range;
  uint64_t file_offset = 0;
  std::shared_ptr<const Code> code;
  std::string path;
  bool was_writable = false;  // so its sites are left alone
};

// A mapping whose stores other processes can see. Anonymous ones need no object.
struct SharedMapping {
  Range range;
  uint64_t offset = 0;
  std::shared_ptr<SharedObject> object;
};

// A site that jumps to IP-MON.
struct RewrittenSite {
  uint64_t jump = 0;
  std::vector<uint8_t> original;  // what the jump replaced
  PerVariant trampoline{};
  uint64_t trampoline_size = 0;
};

struct TrampolinePage {
  PerVariant address{};
  uint64_t used = 0;
};

// A request of Linux AIO that has been run, and the context in which it waits to be collected.
struct IoCompletion {
  PerVariant data{};
  PerVariant request{};
  int64_t result = 0;
};
struct IoContext {
  uint64_t capacity = 0;
  std::deque<IoCompletion> completed;
};

// A group that one thread has to itself, and where its block is mapped.
struct OwnGroup {
  std::shared_ptr<Group> group;
  PerVariant block{};
};

// IP-MON's hidden mappings, which a forked child does not inherit.
struct HiddenMemory {
  PerVariant group_block{};
  PerVariant process_block{};
  PerVariant clock_block{};
  std::vector<OwnGroup> spare_groups;
  std::vector<PerVariant> spare_thread_blocks;
  std::vector<uint64_t> spare_staging;
  std::array<std::map<uint64_t, uint64_t>, replication::kMaxVariants> ranges;  // end to start
  bool attached = false;
  bool impossible = false;
  std::unordered_map<uint64_t, unsigned> heat;  // traps that IP-MON could have taken, by site
  unsigned total_heat = 0;
};

// One variant's executable under --variant-exec, in that variant's addresses.
struct Build {
  Range image;
  std::shared_ptr<const Code> code;
};

// What a forked child does inherit.
struct SpaceLayout {
  loader::Places places;
  Range executable;
  Range interpreter;
  std::vector<Build> builds;  // empty if all variants run the same file
  Range heap_code;            // under the scattered layout
  replication::Allocator code_room;
  replication::Allocator mapped_room;
  std::map<uint64_t, CodeMapping> code;      // by their end
  std::map<uint64_t, SharedMapping> shared;  // by their end
  std::map<uint64_t, RewrittenSite> sites;   // by the site's address
  std::vector<TrampolinePage> trampoline_pages;
  std::map<uint64_t, unsigned> trapped_pauses;      // how many more times each may trap
  std::map<uint64_t, PerVariant> hook_trampolines;  // by the function's address
  ThreadMode thread_mode = ThreadMode::Serial;      // once there is a second thread
  bool has_ipmon_code = false;
  bool owns_gs = false;  // the program has set it, which on a stock kernel rules IP-MON out
  bool kernel_hands_over = false;  // the kernel patch is in use, so no site is rewritten
  uint8_t protection_key = 0;      // IP-MON's, once it has one
};

class AddressSpace : public SpaceLayout {
 public:
  explicit AddressSpace(Run& run);
  [[nodiscard]] std::shared_ptr<AddressSpace> fork() const;

  [[nodiscard]] const CodeMapping* code_at(uint64_t address) const;
  [[nodiscard]] replication::AddressMap map_of(unsigned variant) const;
  // The executable, in that variant's addresses.
  [[nodiscard]] Range image_of(unsigned variant) const;
  [[nodiscard]] bool is_heap_code(unsigned variant, uint64_t address) const;
  // Whether mvee has placed something there, as opposed to the program naming a number.
  [[nodiscard]] bool has_placed(unsigned variant, uint64_t address) const;
  // Whether the range, in that variant's addresses, holds anything of the monitors'.
  [[nodiscard]] bool overlaps_monitor(unsigned variant, Range range) const;
  [[nodiscard]] bool agree(unsigned variant, const replication::Item& leader,
                           const replication::Item& own) const;
  [[nodiscard]] bool is_same_place(unsigned variant, uint64_t in_leader, uint64_t own) const {
    using replication::Item;
    return agree(variant, {Item::Kind::Address, 0, in_leader}, {Item::Kind::Address, 0, own});
  }
  [[nodiscard]] bool is_parallel() const { return clocks.has_value(); }

  // Drops what was known about the range.
  void unmapped(Range range);
  // The mapping at `from`, if shared, now also lies at `to`.
  void remapped(uint64_t from, Range to);

  SharedMemory<replication::ProcessBlock> block;
  std::optional<SharedMemory<agents::ClockBlock>> clocks;
  // Where threads run in parallel, GHUMVEE still acts for one at a time. That includes a vfork
  // child, which has the same scratch page.
  const Thread* in_monitor = nullptr;
  std::deque<Thread*> awaiting_monitor;
  HiddenMemory hidden;
  std::map<uint64_t, IoContext> io_contexts;

 private:
  Run& run_;
};

}  // namespace mvee
