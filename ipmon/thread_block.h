// The contract between GHUMVEE and IP-MON.
//
// Each thread that uses IP-MON has a hidden mapping: the leader's staging area, a stack, and above
// that a ThreadBlock, whose last member `gs` points to. No pointer to it, or to what it points to,
// lies in the program's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ipmon/offsets.h"
#include "replication/group_block.h"
#include "replication/process_block.h"
#include "replication/staging.h"
#include "syncagents/agents/clocks.h"

namespace mvee::ipmon {

// The program's registers while IP-MON runs, directly below the ThreadBlock.
struct Frame {
  syscalls::Arguments args;  // rdi, rsi, rdx, r10, r8, r9
  uint64_t rax, rcx, r11, rbx, rbp, r12, r13, r14, r15, flags;
};

// Under --share-gs, where `gs` is the program's. Only one thread of a variant runs at a time, so
// its address space needs only one of these. sharing_gs.S knows the order of the members.
struct GsExchange {
  uint64_t porch;  // of the thread that runs, or 0 if it has none
  uint64_t program_gs;
  uint64_t target;
  uint64_t spare;
};

// What entry.S uses while the protection key is closed. It has a page of its own, and holds nothing
// that the program must not see or change.
struct Porch {
  uint64_t magic = IPMON_MAGIC;        // without it every rewritten site falls back to trapping
  uint64_t rax = 0, rcx = 0, rdx = 0;  // the program's, since `wrpkru` needs all three
  uint64_t return_address = 0;
  uint32_t other_keys = 0;  // the bits of PKRU that are the program's; 0 if IP-MON has no key
  // Where the vDSO's entries for the agent lead; 0 while there is nothing to order.
  uint64_t begin_operation = 0;
  uint64_t end_operation = 0;
};

// The hidden zones of all variants. The key is open while IP-MON runs a call, so it leaves to
// GHUMVEE any call that points into one.
class HiddenZones {
 public:
  void add(const replication::AddressMap& map) {
    const uint64_t part = map.at(replication::zone::kHidden.start) / kPart;
    parts_[part / 64] |= uint64_t{1} << part % 64;
  }
  [[nodiscard]] bool contains(uint64_t address) const {
    const uint64_t part = address / kPart;
    return part < kParts && (parts_[part / 64] >> part % 64 & 1) != 0;
  }

 private:
  static constexpr uint64_t kPart = replication::zone::kHidden.size();
  static constexpr uint64_t kParts = replication::kUserSpaceEnd / kPart;
  std::array<uint64_t, kParts / 64> parts_{};
};

inline constexpr uint64_t kPorchOffset = 512;

struct ThreadBlock {
  [[nodiscard]] bool leads() const { return variant == 0 && !has_remote_leader; }

  ThreadBlock* self = nullptr;
  uint64_t program_stack = 0;
  uint64_t target = 0;  // the site, until IP-MON has finished the call; then the next instruction
  uint32_t open_rights = 0;  // PKRU while IP-MON runs
  uint32_t closing_bit = 0;  // what closes the key there; 0 if IP-MON has none

  // GHUMVEE sets `attention` in the leader while it holds a signal for this thread. If IP-MON has
  // already run the call, it leaves the result here and traps at the site with `completed` set.
  uint32_t attention = 0;
  uint32_t completed = 0;
  int64_t result = 0;

  agents::ClockBlock* clocks = nullptr;   // null unless threads run in parallel
  agents::LogicalClock* clock = nullptr;  // of the operation in progress
  uint32_t clock_time = 0;
  agents::Agent agent = agents::Agent::Wall;

  uint64_t key = 0;  // in the upper half
  replication::GroupBlock* group = nullptr;
  replication::ProcessBlock* process = nullptr;
  replication::AddressMap leader_map;
  replication::AddressMap own_map;
  GsExchange* gs_exchange = nullptr;
  HiddenZones hidden_zones;
  replication::Range watched_code;  // its calls go to GHUMVEE even if the kernel hands them over
  uint64_t staging = 0;
  uint64_t tsc_scale = 0;
  uint32_t variant = 0;
  uint32_t variants = 0;
  replication::Seat seat = 0;
  syscalls::Level level = syscalls::Level::Off;
  replication::Policy policy = replication::Policy::Disclosure;
  bool monitor_reads_log = false;
  bool has_remote_leader = false;  // so variant 0 is a follower
  bool traps_counter = false;      // a remote follower does not read it where the leader does
  bool passes_gate_once = false;   // for each call, as the kernel patch demands
  bool was_disturbed = false;      // set by GHUMVEE; see replication/cut_writes.h
  uint64_t temporal_chance = 0;    // in 2^32

  // A bit for each call that must go to GHUMVEE, or that the program's own filter must see first.
  struct Screening {
    static constexpr uint32_t kNotStored = UINT32_MAX;

    std::array<uint64_t, replication::kCallNumbers / 64> trapped{};
    std::array<uint64_t, replication::kCallNumbers / 64> filtered{};
    uint32_t chain = kNotStored;  // in the process block's `own_filters`
    replication::Range vdso;
  } screening;

  uint32_t waits_without_yield = 0;
  uint32_t yield_penalty = 0;
  uint32_t waits = 0;

  alignas(kPorchOffset) Porch porch;
};

constexpr bool lies_at(int64_t from_gs, uint64_t offset) {
  return offset == kPorchOffset + from_gs;
}
static_assert(lies_at(IPMON_AT_SELF, offsetof(ThreadBlock, self)));
static_assert(lies_at(IPMON_AT_PROGRAM_STACK, offsetof(ThreadBlock, program_stack)));
static_assert(lies_at(IPMON_AT_TARGET, offsetof(ThreadBlock, target)));
static_assert(lies_at(IPMON_AT_OPEN_RIGHTS, offsetof(ThreadBlock, open_rights)));
static_assert(lies_at(IPMON_AT_CLOSING_BIT, offsetof(ThreadBlock, closing_bit)));
static_assert(lies_at(IPMON_AT_ATTENTION, offsetof(ThreadBlock, attention)));
static_assert(lies_at(IPMON_AT_MAGIC, offsetof(ThreadBlock, porch.magic)));
static_assert(lies_at(IPMON_AT_RAX, offsetof(ThreadBlock, porch.rax)));
static_assert(lies_at(IPMON_AT_RCX, offsetof(ThreadBlock, porch.rcx)));
static_assert(lies_at(IPMON_AT_RDX, offsetof(ThreadBlock, porch.rdx)));
static_assert(lies_at(IPMON_AT_RETURN, offsetof(ThreadBlock, porch.return_address)));
static_assert(lies_at(IPMON_AT_OTHER_KEYS, offsetof(ThreadBlock, porch.other_keys)));
static_assert(lies_at(IPMON_AT_BEGIN_OPERATION, offsetof(ThreadBlock, porch.begin_operation)));
static_assert(lies_at(IPMON_AT_END_OPERATION, offsetof(ThreadBlock, porch.end_operation)));

// From the bottom of the stack up to the porch.
inline constexpr uint64_t kThreadMappingSize = 16 * 1024;
inline constexpr uint64_t kThreadBlockOffset = kThreadMappingSize - kPorchOffset;

// Where IP-MON keeps staged buffers and deferred writes, given the leader's block.
constexpr uint64_t staging_below(uint64_t block) {
  return block - kThreadBlockOffset - replication::kStagingSize;
}

// IP-MON makes this call, which always traps, to have GHUMVEE look at the group's block.
inline constexpr uint64_t kDoorbell = 0x3ffffff0;
inline constexpr uint64_t kBusyServer = 1;  // as its argument

// The start of IP-MON's image: offsets into it.
struct Header {
  uint32_t enter_from_syscall;
  uint32_t enter_from_tsc;
  // These loads through `gs` fault if the program has set it; they then resume at the next member.
  uint32_t syscall_check, syscall_forward;
  uint32_t tsc_check, tsc_forward;
  uint32_t gate_check;   // from here up to `gate_return`, the program's call has not begun
  uint32_t gate_return;  // after the `syscall` for the program's calls
  uint32_t gate_abandon;
  uint32_t own_return;  // after the `syscall` for IP-MON's own calls
  // A fault between these is a bad pointer of the program's, and resumes at `guarded_end`.
  uint32_t guarded_begin, guarded_end;
  uint32_t begin_operation, end_operation;
  uint32_t enter_from_syscall_sharing_gs, enter_from_tsc_sharing_gs;
  // For the kernel patch: where it hands over, and after the `syscall` that goes back.
  uint32_t take_call, take_tsc_read, leave_return;
};

}  // namespace mvee::ipmon
