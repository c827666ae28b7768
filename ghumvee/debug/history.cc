#include "ghumvee/debug/history.h"

#include <fmt/core.h>

#include "ghumvee/debug/call_text.h"

namespace mvee {
namespace {

using replication::Entry;
using replication::Ring;

constexpr size_t kSearchedEntries = 256;
constexpr size_t kDumpedEntries = 12;

// Oldest first. The variants can write the links, so each is checked against the entry it leads to.
std::deque<LoggedEntry> entries_before(const Group& group, uint64_t position, size_t count) {
  const uint64_t end = group.block->end;
  std::deque<LoggedEntry> entries;
  uint64_t size =
      position == end ? group.block->last_size : group.entry_at(position).header.previous_size;
  while (entries.size() < count && size != 0 && size <= position &&
         end - (position - size) <= Ring::kSize - Ring::kReserve) {
    position -= size;
    LoggedEntry entry = group.entry_at(position);
    if (entry.header.size() != size) break;
    size = entry.header.previous_size;
    entries.push_front(std::move(entry));
  }
  return entries;
}

CallText text_of_call(const LoggedEntry& entry) {
  const Record record = Record::of_entry(entry.payload);
  return {static_cast<uint64_t>(entry.header.value), record.arguments(), &record};
}

std::string describe_entry(const LoggedEntry& entry) {
  const Entry& header = entry.header;
  switch (header.kind) {
    case Entry::Kind::Call:
      return "call " + text_of_call(entry).str();
    case Entry::Kind::Result:
      if ((header.flags & Entry::kNotRun) != 0) return "not run";
      return "result " + describe_result(header.value);
    case Entry::Kind::Output:
      return fmt::format("{} bytes for argument {}: {}", entry.payload.size(), header.extra,
                         quoted(std::span(entry.payload)
                                    .first(std::min(entry.payload.size(), CallText::kShownBytes))));
    case Entry::Kind::Sync:
      return describe_operation(header, entry.payload);
    case Entry::Kind::Trap:
      return "to GHUMVEE";
    case Entry::Kind::Resume:
      return "back from GHUMVEE";
  }
  return "damaged";
}

}  // namespace

History::History(const Thread& thread) : birth_{&thread.group(), thread.group().block->end} {}

void History::note_call(const Thread& thread) {
  calls_[count_++ % kLength] = {.number = thread.arrivals[0].number,
                                .arguments = thread.args(),
                                .place = {&thread.group(), thread.group().block->end}};
}

Lines History::before(const Thread& thread, uint64_t position) const {
  const Group& group = thread.group();
  std::multimap<uint64_t, std::string> ordered;
  for (size_t index = count_ - std::min(count_, kLength); index < count_; ++index) {
    const Trapped& call = calls_[index % kLength];
    if (!call.result) continue;
    ordered.emplace(call.place.in(group), CallText(call.number, call.arguments).str() + " = " +
                                              describe_result(*call.result));
  }

  const auto entries = entries_before(group, position, kSearchedEntries);
  std::optional<CallText> pending;
  for (const LoggedEntry& entry : entries) {
    if (entry.header.seat != thread.seat || entry.position < birth_.in(group)) continue;
    if (entry.header.kind == Entry::Kind::Call) pending = text_of_call(entry);
    if (entry.header.kind != Entry::Kind::Result || !pending) continue;
    if ((entry.header.flags & Entry::kNotRun) == 0) {
      ordered.emplace(entry.position, pending->str() + " = " + describe_result(entry.header.value));
    }
    pending.reset();
  }
  // Calls through IP-MON may lie between those that are older than the search went.
  if (entries.size() == kSearchedEntries) {
    ordered.erase(ordered.begin(), ordered.lower_bound(entries.front().position));
  }

  while (ordered.size() > kLength) ordered.erase(ordered.begin());
  Lines lines;
  for (auto& [place, text] : ordered) lines.push_back(std::move(text));
  return lines;
}

Lines dump_replication_buffer(const Thread& thread) {
  const Group& group = thread.group();
  const uint64_t end = group.block->end;
  if (!thread.uses_ipmon()) return {};
  uint64_t slowest = end;
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    slowest = std::min(slowest, group.block->readers[variant].cursor.load());
  }
  std::deque<LoggedEntry> entries = entries_before(group, slowest, kDumpedEntries);
  uint64_t next = slowest;
  for (size_t count = 0; count < kDumpedEntries && next < end; ++count) {
    next += entries.emplace_back(group.entry_at(next)).header.size();
  }

  Lines lines;
  const auto mark_readers = [&](uint64_t position) {
    for (unsigned variant = 1; variant < thread.size(); ++variant) {
      if (group.block->readers[variant].cursor != position) continue;
      lines.push_back(fmt::format("{:>8}  variant {} has read up to here", "->", variant));
    }
  };
  for (const LoggedEntry& entry : entries) {
    mark_readers(entry.position);
    lines.push_back(fmt::format("{:>8}  seat {}  {}", entry.position, entry.header.seat,
                                describe_entry(entry)));
  }
  if (next < end) lines.push_back(fmt::format("{:>8}  {} more bytes", "...", end - next));
  mark_readers(end);
  return lines;
}

bool has_effect_since(const Group& group, uint64_t position) {
  const uint64_t end = group.block->end;
  while (position < end && end - position <= Ring::kSize) {
    const LoggedEntry entry = group.entry_at(position);
    position += entry.header.size();
    if (entry.header.kind != Entry::Kind::Call || (entry.header.flags & Entry::kDeferred) != 0)
      continue;
    const syscalls::Call* row = text_of_call(entry).row;
    if (row != nullptr && row->effect) return true;
  }
  return false;
}

}  // namespace mvee
