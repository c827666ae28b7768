#include "ghumvee/debug/call_text.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "syscalls/table/lookup.h"

#include <cstring>

#include "syncagents/agents/clocks.h"

namespace mvee {
namespace {

using replication::Item;
using syscalls::Kind;

constexpr size_t kShownPathBytes = 256;
constexpr size_t kShownParts = 8;

std::string number_text(int64_t value) {
  constexpr int64_t kLargestDecimal = 1 << 24;
  if (value > -kLargestDecimal && value < kLargestDecimal) return std::to_string(value);
  return fmt::format("{:#x}", static_cast<uint64_t>(value));
}

std::string integer_text(const syscalls::Argument& argument, int64_t value) {
  const std::string_view name = argument.name;
  if (argument.kind == Kind::Directory && value == AT_FDCWD) return "AT_FDCWD";
  if (value <= 0) return number_text(value);
  if (name == "sig" || name == "signal") return signal_name(static_cast<int>(value));
  if (name == "mode") return fmt::format("{:#o}", value);
  return name.ends_with("flags") || name == "prot" ? fmt::format("{:#x}", value)
                                                   : number_text(value);
}

std::string bytes_text(std::span<const uint8_t> start, uint64_t size) {
  return quoted(start) + (start.size() < size ? "..." : "");
}

// Structures are shown as the words that the table compares.
std::string contents_text(const Record& record, unsigned index, Kind kind) {
  const bool is_text = kind == Kind::String || kind == Kind::Strings;
  const bool has_only_data = is_text || kind == Kind::IoVector;
  Lines parts;
  bool is_presence = true;  // a pointer's first piece says only whether it is null
  for (const Piece& piece : record.pieces()) {
    if (piece.item.argument != index || std::exchange(is_presence, false)) continue;
    if (piece.item.kind != Item::Kind::Bytes && has_only_data) continue;
    if (parts.size() == kShownParts) {
      parts.emplace_back("...");
      break;
    }
    if (piece.item.kind != Item::Kind::Bytes) {
      parts.push_back(number_text(static_cast<int64_t>(piece.item.value)));
      continue;
    }
    std::vector<uint8_t> start(is_text ? kShownPathBytes : CallText::kShownBytes);
    start.resize(record.read(piece, 0, start));
    parts.push_back(bytes_text(start, piece.item.value));
  }
  if (kind == Kind::Strings || kind == Kind::IoVector) return '[' + joined(parts, ", ") + ']';
  if (parts.size() > 1) return '{' + joined(parts, ", ") + '}';
  const auto has_no_length = [index](const Piece& piece) {
    return piece.item.argument == index && piece.item.value == 0;
  };
  if (parts.empty() && is_text && std::ranges::any_of(record.pieces(), has_no_length))
    return quoted({});
  return joined(parts, "");
}

std::string argument_text(const syscalls::Call& row, unsigned index, uint64_t value,
                          const Record* record) {
  const syscalls::Argument& argument = row.args[index];
  const syscalls::Selector& named = row.also.mask != 0 ? row.also : row.when;
  if (row.command != nullptr && named.mask != 0 && named.argument == index &&
      static_cast<uint32_t>(value) == named.value) {
    return row.command;
  }
  switch (argument.kind) {
    case Kind::Unused:
      return "_";
    case Kind::Int:
    case Kind::Descriptor:
    case Kind::Directory:
    case Kind::ClosedDescriptor:
      return integer_text(argument, static_cast<int32_t>(value));
    case Kind::Long:
      return integer_text(argument, static_cast<int64_t>(value));
    default:
      break;
  }
  if (value == 0) return "NULL";
  if (!is_followed(argument.kind)) return fmt::format("{:#x}", value);
  const std::string contents =
      record == nullptr ? "" : contents_text(*record, index, argument.kind);
  return contents.empty() ? argument.name : contents;
}

}  // namespace

CallText::CallText(uint64_t number, const syscalls::Arguments& values, const Record* record)
    : name(call_name(number)), row(syscalls::find_call(number, values)) {
  if (row == nullptr) return;
  unsigned count = syscalls::kMaxArguments;
  while (count > 0 && row->args[count - 1].kind == Kind::Unused) --count;
  for (unsigned index = 0; index < count; ++index) {
    arguments.push_back(argument_text(*row, index, values[index], record));
  }
}

void CallText::add_output(unsigned argument, std::span<const uint8_t> start, uint64_t size) {
  if (argument >= arguments.size() || (filled_ >> argument & 1) != 0) return;
  const syscalls::Argument& described = row->args[argument];
  // The table knows the size of a structure that the kernel fills, but not its members.
  const bool is_data = described.element.size == 1 && described.count != syscalls::Count::One;
  if (!is_data && described.kind != Kind::IoVector) return;
  filled_ |= 1U << argument;
  arguments[argument] = bytes_text(start.first(std::min(start.size(), kShownBytes)), size);
}

std::string describe_operation(const replication::Entry& entry, std::span<const uint8_t> payload) {
  std::string text =
      fmt::format("sync: clock {} at time {}", entry.extra, entry.value / agents::kTick);
  uint64_t address = 0;
  if (payload.size() != sizeof address) return text;
  std::memcpy(&address, payload.data(), sizeof address);
  return text +
         (address == 0 ? ", for a call on private memory" : fmt::format(", for {:#x}", address));
}

}  // namespace mvee
