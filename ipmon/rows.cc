// The part of the table that IP-MON carries. It holds no pointers, so the image needs no
// relocation.
#include <algorithm>

#include "ipmon/roles.h"
#include "syscalls/table/all.h"

namespace mvee::ipmon {
namespace {

using syscalls::Call;
using syscalls::kCalls;

constexpr bool is_relaxed(const Call& call) {
  return call.relaxed_from.file != syscalls::Level::Never;
}

// The first row that matches decides, so a strict row stays if it could hide a relaxed one.
constexpr bool is_carried(size_t index) {
  const Call& call = kCalls[index];
  for (size_t later = index; later < kCalls.size() && kCalls[later].number == call.number;
       ++later) {
    if (is_relaxed(kCalls[later]) && may_both_match(call, kCalls[later])) return true;
  }
  return false;
}

constexpr size_t count_carried() {
  size_t count = 0;
  for (size_t index = 0; index < kCalls.size(); ++index) count += is_carried(index) ? 1 : 0;
  return count;
}

struct Table {
  std::array<Call, count_carried()> rows;
  std::array<uint16_t, replication::kCallNumbers + 1> first;
};

constexpr Table make_table() {
  Table table{};
  uint16_t count = 0;
  size_t index = 0;
  for (unsigned number = 0; number < table.first.size(); ++number) {
    table.first[number] = count;
    for (; index < kCalls.size() && kCalls[index].number == number; ++index) {
      if (!is_carried(index)) continue;
      Call& row = table.rows[count++] = kCalls[index];
      row.name = row.command = row.caveat = nullptr;
      for (syscalls::Argument& argument : row.args) argument.name = nullptr;
    }
  }
  return table;
}

constexpr Table kTable = make_table();
static_assert(std::ranges::all_of(kTable.rows, [](const Call& row) {
  return has_arguments(row) || std::ranges::all_of(row.args, [](const syscalls::Argument& each) {
           return each.kind == syscalls::Kind::Unused;
         });
}));

}  // namespace

const Call* find_relaxed_call(uint64_t number, const syscalls::Arguments& args) {
  if (number >= replication::kCallNumbers) return nullptr;
  for (unsigned index = kTable.first[number]; index < kTable.first[number + 1]; ++index) {
    const Call& row = kTable.rows[index];
    if (row.matches(args)) return is_relaxed(row) ? &row : nullptr;
  }
  return nullptr;
}

}  // namespace mvee::ipmon
