#include "ghumvee/handlers/hidden_zone.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstring>
#include <iterator>
#include <sstream>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/handlers/spans.h"
#include "syscalls/abi/numbers.h"

namespace mvee {
namespace {

using replication::kPageSize;

// The kernel rejects a range that wraps round before it looks at any mapping.
bool names_zone(const Thread& thread, uint64_t address, uint64_t length) {
  const Range zone = thread.run.variants[0].map.at(replication::zone::kHidden);
  return zone.contains(address) ||
         (length <= UINT64_MAX - address && zone.overlaps({address, address + length}));
}

bool names_page_in_zone(const Thread& thread) {
  const auto is_there = [&](const Piece& piece) {
    return piece.item.kind == replication::Item::Kind::Address &&
           names_zone(thread, piece.item.value, 1);
  };
  return std::ranges::any_of(thread.arrivals[0].record.pieces(), is_there);
}

// Where it can, the error is that for memory which is not mapped.
int error_for(const Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const auto if_named = [&](unsigned address, uint64_t length, int error) {
    return names_zone(thread, args[address], length) ? error : 0;
  };
  switch (thread.call().number) {
    case SYS_mmap:
      if ((args[3] & MAP_FIXED_NOREPLACE) == 0) {
        return (args[3] & MAP_FIXED) == 0 ? 0 : if_named(0, args[1], ENOMEM);
      }
      // IP-MON's place is empty until it is needed, but the filter trusts it from the start.
      return touches_monitor(thread, 0, args[1]) ? EEXIST : if_named(0, args[1], EEXIST);
    case syscalls::nr::mseal:
      return touches_monitor(thread, 0, args[1]) ? ENOMEM : if_named(0, args[1], ENOMEM);
    case SYS_munmap:
    case SYS_remap_file_pages:
      return if_named(0, args[1], EINVAL);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
    case SYS_msync:
    case SYS_mincore:
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
      return if_named(0, args[1], ENOMEM);
    case SYS_mbind:
    case SYS_set_mempolicy_home_node:
      return if_named(0, args[1], EFAULT);
    case SYS_get_mempolicy:
      return if_named(3, 1, EFAULT);
    case SYS_move_pages:
      return names_page_in_zone(thread) ? EFAULT : 0;
    case SYS_mremap:
      if ((args[3] & MREMAP_FIXED) != 0 && names_zone(thread, args[4], args[2])) return EINVAL;
      return if_named(0, args[1], EFAULT);
    case SYS_shmat:
      return if_named(1, 1, EINVAL);
    case SYS_prctl:
      return static_cast<int>(args[0]) == PR_SET_VMA ? if_named(2, args[3], ENOMEM) : 0;
    default:
      return 0;
  }
}

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// Returns the size of what is left.
int64_t drop_hidden_entries(Thread& thread, int64_t size) {
  // getdents has the type after the name.
  const size_t name =
      offsetof(dirent64, d_name) - (thread.call().number == syscalls::nr::getdents ? 1 : 0);
  const Memory memory = thread.leader().memory();
  std::string entries(size, 0);
  std::string kept;
  memory.read(thread.args()[1], entries.data(), entries.size());
  for (size_t at = 0; at + name < entries.size();) {
    uint16_t length = 0;
    std::memcpy(&length, &entries[at + offsetof(dirent64, d_reclen)], sizeof length);
    const uint64_t start = std::strtoull(&entries[at + name], nullptr, 16);
    if (!is_in_hidden_zone(thread.run, {start, start + 1})) kept += entries.substr(at, length);
    at += std::max<size_t>(length, name);
  }
  const int64_t left = std::ssize(kept);
  kept.resize(size);
  for (unsigned v = 0; v < thread.size(); ++v) {
    thread.task(v).memory().write(thread.args(v)[1], kept.data(), kept.size());
  }
  return left;
}

}  // namespace

bool is_in_hidden_zone(const Run& run, Range range) {
  return std::ranges::any_of(run.variants, [&](const Variant& variant) {
    return variant.map.at(replication::zone::kHidden).overlaps(range);
  });
}

bool refuse_hidden_memory(Thread& thread) {
  const int error = error_for(thread);
  if (error != 0) refuse(thread, error);
  return error != 0;
}

// The number, up to six arguments, the stack pointer and the instruction pointer.
std::string censor_call(const Run& run, const std::string& text) {
  std::vector<std::string> words = words_of(text);
  const auto is_monitors = [&](const std::string& word) {
    const uint64_t value = std::strtoull(word.c_str(), nullptr, 16);
    return run.variants[0].runtime.in_ipmon(value) || is_in_hidden_zone(run, {value, value + 1});
  };
  const bool has_key = !words.empty() && is_monitors(words.back());
  for (size_t index = 1; index < words.size(); ++index) {
    if (is_monitors(words[index])) {
      words[index] = "0x0";
    } else if (const uint64_t value = std::strtoull(words[index].c_str(), nullptr, 16);
               has_key && value >> 32 == run.variants[0].key) {
      words[index] = fmt::format("{:#x}", static_cast<uint32_t>(value));
    }
  }
  return words.empty() ? text : fmt::format("{}\n", fmt::join(words, " "));
}

// As the kernel shows it to another user.
std::string censor_status(const std::string& text) {
  constexpr size_t kFirstField = 3;
  const size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return "";
  std::vector<std::string> words = words_of(text.substr(name_end + 1));
  for (size_t index = 0; index < words.size(); ++index) {
    const size_t field = index + kFirstField;
    if ((field >= 26 && field <= 30) || (field >= 45 && field <= 51)) words[index] = "0";
  }
  return fmt::format("{} {}\n", text.substr(0, name_end + 1), fmt::join(words, " "));
}

// The file has eight bytes for each page.
void read_page_map(Thread& thread, std::optional<uint64_t> offset) {
  constexpr uint64_t kScale = kPageSize / sizeof(uint64_t);
  constexpr uint64_t kFileSize = replication::kUserSpaceEnd / kScale;
  if (!offset) offset = thread.leader().call(SYS_lseek, {thread.args()[0], 0, SEEK_CUR});
  uint64_t size = 0;
  for_each_output(thread, 0, INT64_MAX, [&](const Span& span) { size += span.filled; });
  const uint64_t start = std::min(*offset, kFileSize);
  if (is_in_hidden_zone(thread.run, {start * kScale, (start + std::min(size, kFileSize)) * kScale}))
    return refuse(thread, EACCES);
  run_in_leader(thread, false);
}

void list_map_files(Thread& thread) {
  int64_t result = 0;
  do {
    result = thread.leader().call(thread.call().number, thread.args());
  } while (result > 0 && (result = drop_hidden_entries(thread, result)) == 0);
  thread.set_result(result);
}

}  // namespace mvee
