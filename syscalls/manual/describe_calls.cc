// Prints docs/system-calls.md from the rows.
#include <fmt/format.h>

#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "syscalls/table/lookup.h"

namespace mvee::syscalls {
namespace {

constexpr const char* kIntroduction = R"(# System calls

<!-- Generated from syscalls/table/. docs/adding-a-call.md says how to regenerate it. -->

Linux 7.3 assigns {} call numbers on x86-64. mvee handles {} and refuses {}. A refused call, like one that
is not listed here, never reaches the kernel: it fails, and the report names it.

Where a call has several rows, the first that fits applies.

## Handled

| Column | Meaning |
|---|---|
| Runs in | *leader*: the followers get copies of the result and the outputs. *leader, then all*: the followers repeat it after a success. *all*: each variant runs it. *handler*: the monitor has code for this call. |
| Effect | Whether the call can be seen from outside. Under `--policy disclosure`, such a call waits until every variant has agreed. |
| Blocks | Whether it may wait for another task, so that other threads run meanwhile. |
| In-process from | The lowest `--ipmon` level at which IP-MON takes it. A second level applies to sockets. Without a level, it always goes to GHUMVEE. |

| Call | Compared or replicated | Runs in | Effect | Blocks | In-process from | Caveat |
|---|---|---|---|---|---|---|
)";

const char* level_name(Level level) {
  constexpr const char* kNames[] = {"off",       "base",      "nonsocket-ro", "nonsocket-rw",
                                    "socket-ro", "socket-rw", "full",         ""};
  return kNames[static_cast<size_t>(level)];
}

const char* runner_name(Runs runs) {
  constexpr const char* kNames[] = {"", "leader", "all", "leader, then all", "handler"};
  return kNames[static_cast<size_t>(runs)];
}

std::string title(const Call& call, bool follows_its_kind) {
  if (call.command != nullptr) return fmt::format("`{}` {}", call.name, call.command);
  return fmt::format("`{}`{}", call.name, follows_its_kind ? " (otherwise)" : "");
}

std::string argument_names(const Call& call) {
  std::vector<const char*> names;
  for (const Argument& argument : call.args) {
    if (argument.kind != Kind::Unused) names.push_back(argument.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string levels(const Call& call) {
  const auto [file, socket] = call.relaxed_from;
  bool has_descriptor = false;
  for (const Argument& argument : call.args) has_descriptor |= argument.kind == Kind::Descriptor;
  if (file == socket || !has_descriptor) return level_name(file);
  return fmt::format("{}, {}", level_name(file), level_name(socket));
}

void print_manual() {
  std::string handled_rows;
  std::string refused_rows;
  std::set<uint16_t> numbers;
  std::set<uint16_t> handled;
  for (const Call& call : all_calls()) {
    const std::string name = title(call, !numbers.insert(call.number).second);
    if (call.runs_in == Runs::Nowhere) {
      refused_rows +=
          fmt::format("| {} | {} | {} |\n", name, strerrorname_np(call.error), call.caveat);
      continue;
    }
    handled.insert(call.number);
    handled_rows += fmt::format("| {} | {} | {} | {} | {} | {} | {} |\n", name,
                                argument_names(call), runner_name(call.runs_in),
                                call.effect ? "yes" : "", call.may_block ? "yes" : "", levels(call),
                                call.caveat != nullptr ? call.caveat : "");
  }
  fmt::print(kIntroduction, numbers.size(), handled.size(), numbers.size() - handled.size());
  fmt::print("{}\n## Refused\n\n| Call | Fails with | Reason |\n|---|---|---|\n{}", handled_rows,
             refused_rows);
}

}  // namespace
}  // namespace mvee::syscalls

int main() { mvee::syscalls::print_manual(); }
