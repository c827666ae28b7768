// The contract between GHUMVEE and IP-MON.
//
// Each thread that uses IP-MON has a hidden mapping: a stack, and above it a ThreadBlock that `gs`
// points to. No pointer to it, or to what it points to, lies in the program's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ipmon/offsets.h"
#include "replication/group_block.h"
#include "replication/process_block.h"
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
  uint64_t block;  // of the thread that runs, or 0 if it has none
  uint64_t program_gs;
  uint64_t target;
  uint64_t spare;
};

struct alignas(16) ThreadBlock {
  uint64_t magic = IPMON_MAGIC;  // without it every rewritten site falls back to trapping
  ThreadBlock* self = nullptr;
  uint64_t program_stack = 0;
  uint64_t target = 0;  // the site, until IP-MON has finished the call; then the next instruction

  // GHUMVEE sets `attention` in the leader while it holds a signal for this thread. If IP-MON has
  // already run the call, it leaves the result here and traps at the site with `completed` set.
  uint32_t attention = 0;
  uint32_t completed = 0;
  int64_t result = 0;

  // Where the vDSO's entries for the agent lead; 0 while there is nothing to order.
  uint64_t begin_operation = 0;
  uint64_t end_operation = 0;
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
  uint64_t staging = 0;
  uint64_t tsc_scale = 0;
  uint32_t variant = 0;
  uint32_t variants = 0;
  replication::Seat seat = 0;
  syscalls::Level level = syscalls::Level::Off;
  replication::Policy policy = replication::Policy::Disclosure;
  bool monitor_reads_log = false;
  uint64_t temporal_chance = 0;  // in 2^32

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
};

static_assert(offsetof(ThreadBlock, magic) == IPMON_AT_MAGIC);
static_assert(offsetof(ThreadBlock, self) == IPMON_AT_SELF);
static_assert(offsetof(ThreadBlock, program_stack) == IPMON_AT_PROGRAM_STACK);
static_assert(offsetof(ThreadBlock, target) == IPMON_AT_TARGET);
static_assert(offsetof(ThreadBlock, attention) == IPMON_AT_ATTENTION);
static_assert(offsetof(ThreadBlock, begin_operation) == IPMON_AT_BEGIN_OPERATION);
static_assert(offsetof(ThreadBlock, end_operation) == IPMON_AT_END_OPERATION);

inline constexpr uint64_t kThreadMappingSize = 16 * 1024;
inline constexpr uint64_t kThreadBlockOffset = kThreadMappingSize - 512;
static_assert(sizeof(ThreadBlock) <= 512);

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
};

}  // namespace mvee::ipmon
