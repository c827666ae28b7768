#include "ghumvee/policy/filter.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <map>
#include <set>

#include "ipmon/image.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/table/lookup.h"

namespace mvee {
namespace {

using Program = std::vector<sock_filter>;
using syscalls::Level;
namespace abi = syscalls::abi;

constexpr uint32_t kNumber = offsetof(seccomp_data, nr);
constexpr uint32_t kAddress = offsetof(seccomp_data, instruction_pointer);
constexpr uint32_t kUpperHalf = 4;
constexpr uint32_t argument(unsigned index) { return offsetof(seccomp_data, args) + 8 * index; }

Program operator+(Program first, const Program& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}
Program& operator+=(Program& first, const Program& second) {
  return first = std::move(first) + second;
}

Program load(uint32_t offset) { return {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)}; }
Program finish(uint32_t action) { return {BPF_STMT(BPF_RET | BPF_K, action)}; }
Program allow() { return finish(SECCOMP_RET_ALLOW); }

// Runs `then` if the accumulator passes the test, and falls through in any case.
Program when(uint16_t test, uint32_t operand, const Program& then) {
  const auto size = static_cast<uint32_t>(then.size());
  const auto code = static_cast<uint16_t>(BPF_JMP | test | BPF_K);
  if (size <= UINT8_MAX) return Program{{code, 0, static_cast<uint8_t>(size), operand}} + then;
  return Program{{code, 1, 0, operand}, BPF_STMT(BPF_JMP | BPF_JA, size)} + then;
}
Program when_equal(uint32_t offset, uint32_t value, const Program& then) {
  return load(offset) + when(BPF_JEQ, value, then);
}
Program when_masked(uint32_t offset, uint32_t mask, uint32_t value, const Program& then) {
  if (mask == UINT32_MAX) return when_equal(offset, value, then);
  return load(offset) + Program{BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask)} +
         when(BPF_JEQ, value, then);
}
Program when_at(uint64_t address, const Program& then) {
  return when_equal(kAddress, static_cast<uint32_t>(address),
                    when_equal(kAddress + kUpperHalf, address >> 32, then));
}
Program when_keyed(unsigned index, uint32_t key, const Program& then) {
  return when_equal(argument(index) + kUpperHalf, key, then);
}

// Tests one bit of a bitmap, which is much shorter than comparing with each number.
Program allow_numbers(const std::set<uint32_t>& numbers) {
  std::map<uint32_t, uint32_t> words;
  for (const uint32_t number : numbers) words[number / 32] |= uint32_t{1} << number % 32;
  Program program =
      load(kNumber) + Program{BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 31),
                              BPF_STMT(BPF_MISC | BPF_TAX, 0), BPF_STMT(BPF_LD | BPF_IMM, 1),
                              BPF_STMT(BPF_ALU | BPF_LSH | BPF_X, 0),
                              BPF_STMT(BPF_MISC | BPF_TAX, 0)};
  for (const auto& [word, bits] : words) {
    program +=
        when_masked(kNumber, ~uint32_t{31}, word * 32,
                    Program{BPF_STMT(BPF_MISC | BPF_TXA, 0)} + when(BPF_JSET, bits, allow()));
  }
  return program;
}

Program when_selected(const syscalls::Selector& selector, const Program& then) {
  const auto& [index, mask, value] = selector;
  return mask == 0 ? then : when_masked(argument(index), mask, value, then);
}

// Rows in their order. A strict one is needed only where it hides a relaxed one from the program.
Program allow_rows(std::span<const syscalls::Call> rows, Level level) {
  Program program;
  for (size_t index = 0; index < rows.size(); ++index) {
    const syscalls::Call& row = rows[index];
    const auto is_hidden = [&](const syscalls::Call& later) {
      return later.relaxed_from.file <= level && syscalls::may_both_match(row, later);
    };
    if (!std::ranges::any_of(rows.subspan(index), is_hidden)) continue;
    const Program verdict = row.relaxed_from.file <= level ? allow() : finish(SECCOMP_RET_TRACE);
    program += when_selected(row.when, when_selected(row.also, verdict));
  }
  return program;
}

// The program's calls, which only the leader runs.
Program program_calls(Level level, uint32_t key) {
  std::map<unsigned, std::set<uint32_t>> whole;
  Program commands;
  for (std::span<const syscalls::Call> rest = syscalls::all_calls(); !rest.empty();) {
    size_t count = 1;
    while (count < rest.size() && rest[count].number == rest[0].number) ++count;
    const auto rows = rest.first(count);
    rest = rest.subspan(count);
    const auto is_relaxed = [&](const syscalls::Call& row) {
      return row.relaxed_from.file <= level;
    };
    const auto relaxed = std::ranges::find_if(rows, is_relaxed);
    if (relaxed == rows.end()) continue;
    if (std::ranges::all_of(rows, is_relaxed)) {
      whole[relaxed->key_argument].insert(relaxed->number);
    } else {
      commands += when_equal(kNumber, relaxed->number,
                             when_keyed(relaxed->key_argument, key, allow_rows(rows, level)));
    }
  }
  Program program;
  for (const auto& [index, numbers] : whole) {
    program += when_keyed(index, key, allow_numbers(numbers));
  }
  program += commands;
  // The kernel makes this one itself, after a signal that the program never sees.
  return program + when_equal(kNumber, SYS_restart_syscall, allow());
}

// What IP-MON needs for itself. Nothing that a follower may do has an effect outside it.
Program own_calls(Level level, bool is_leader, uint32_t key) {
  std::set<uint32_t> numbers{SYS_sched_yield, SYS_clock_gettime, SYS_restart_syscall};
  if (is_leader) numbers.insert({SYS_fstat, SYS_fstatfs, SYS_getrandom});
  static_assert(FUTEX_WAIT == 0 && FUTEX_WAKE == 1);
  Program keyed = when_equal(kNumber, SYS_futex, when_masked(argument(1), ~1U, 0, allow()));
  if (is_leader) keyed += when_equal(kNumber, SYS_fcntl, when_equal(argument(1), F_GETFL, allow()));
  Program mapping;
  if (level == Level::Full) {
    numbers.insert({SYS_brk, SYS_munmap, SYS_mremap});
    // For deferred writes. The level lets the leader make these through the gate anyway.
    if (is_leader)
      numbers.insert({SYS_getsockopt, SYS_pread64, syscalls::nr::poll, SYS_sendto, SYS_shutdown});
    const auto if_data = [](const Program& then) {
      return when_masked(argument(2), ~uint32_t{PROT_READ | PROT_WRITE}, 0, then);
    };
    keyed += when_equal(kNumber, SYS_mprotect, if_data(allow()));
    keyed += when_equal(kNumber, SYS_madvise,
                        when_equal(argument(2), MADV_REMOVE, finish(SECCOMP_RET_TRACE)) +
                            when_masked(argument(2), ~uint32_t{31}, 0, allow()));
    const Program if_private =
        when_masked(argument(3), MAP_TYPE | MAP_ANONYMOUS, replication::kPrivateMapping, allow());
    // A follower has no descriptors but those that GHUMVEE has lent it for reading.
    const Program if_read_only =
        when_equal(argument(2), PROT_READ, when_masked(argument(3), MAP_ANONYMOUS, 0, allow()));
    mapping = when_equal(kNumber, SYS_mmap, when_keyed(4, key, if_data(if_private) + if_read_only));
  }
  return when_keyed(5, key, keyed + allow_numbers(numbers)) + mapping;
}

}  // namespace

Program make_filter(Level level, bool is_leader, const loader::Runtime& runtime, uint32_t key,
                    bool has_agents) {
  Program native;
  if (level != Level::Off || has_agents) {
    const ipmon::Header& header = ipmon::header();
    if (is_leader)
      native += when_at(runtime.ipmon() + header.gate_return, program_calls(level, key));
    native += when_at(runtime.ipmon() + header.own_return, own_calls(level, is_leader, key));
  }
  native +=
      when_at(runtime.park_return(),
              when_equal(kNumber, SYS_futex, when_equal(argument(1), FUTEX_LOCK_PI, allow())));

  // `int 0x80` and x32 have other numbers, and the vsyscall page cannot be redirected.
  const Program refuse = finish(SECCOMP_RET_ERRNO | ENOSYS);
  constexpr uint32_t kX32Bit = 0x40000000;
  native += load(kNumber) + when(BPF_JGE, kX32Bit, refuse);
  if (abi::is_stand_in(abi::kNativeIsa, abi::kFirstStandIn)) {
    native += when(BPF_JGE, abi::kFirstStandIn,
                   when(BPF_JGE, abi::kStandInsEnd, finish(SECCOMP_RET_TRACE)) + refuse);
  }
  native += when_equal(kAddress + kUpperHalf, UINT32_MAX, refuse);
  native += finish(SECCOMP_RET_TRACE);
  return when_equal(offsetof(seccomp_data, arch), abi::kNative.audit_arch, native) + refuse;
}

}  // namespace mvee
