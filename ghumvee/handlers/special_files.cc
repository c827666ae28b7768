// Descriptors that the leader cannot use on everyone's behalf: the files of /proc that describe the
// address space, and files whose shadows must be kept in step.
#include <fmt/core.h>
#include <linux/falloc.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <charconv>
#include <cstring>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/held_stores.h"
#include "ghumvee/handlers/hidden_zone.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/handlers/proc_files.h"
#include "ghumvee/handlers/spans.h"
#include "ghumvee/process/held_file.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/tracee/lending.h"
#include "syscalls/abi/numbers.h"

namespace mvee {
namespace {

using replication::DescriptorKind;

// Which argument is the descriptor that a call reads or changes, and which is its explicit offset.
struct Access {
  int source = -1;
  int target = -1;
  int offset = -1;
};

Access access_of(uint64_t number) {
  switch (number) {
    // clang-format off
    case SYS_read: case SYS_readv: case SYS_lseek: return {.source = 0};
    case syscalls::nr::getdents: case SYS_getdents64: return {.source = 0};
    case SYS_pread64: case SYS_preadv: case SYS_preadv2: return {.source = 0, .offset = 3};
    case SYS_write: case SYS_writev: case SYS_ftruncate: case SYS_fallocate: return {.target = 0};
    case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2: return {.target = 0, .offset = 3};
    case SYS_sendfile: return {.source = 1, .target = 0};
    case SYS_splice: case SYS_copy_file_range: return {.source = 0, .target = 2};
    default: return {};
      // clang-format on
  }
}

bool is_special(Thread& thread, uint64_t fd) {
  replication::DescriptorKinds& cache = thread.space().block->descriptors;
  const bool may_cache = !thread.process->borrows_space;
  if (may_cache && cache.get(fd) != DescriptorKind::Unknown) {
    return cache.get(fd) == DescriptorKind::Special;
  }
  const std::optional<struct stat> status = descriptor_status(thread.leader(), fd);
  if (!status) return false;
  DescriptorKind kind = replication::kind_by_mode(status->st_mode);
  if (kind == DescriptorKind::File) {
    const std::optional<LocalFile::Kind> local = local_kind(thread, fd, *status);
    if (local) {
      thread.process->local_files.try_emplace(fd, LocalFile{*local});
    } else {
      thread.process->local_files.erase(fd);
    }
    if (local || thread.run.shadows.find(FileId::of(*status))) kind = DescriptorKind::Special;
  }
  if (may_cache) cache.set(fd, kind);
  return kind == DescriptorKind::Special;
}

// The leader has a shadow there, and the program expects its file.
std::string name_held_file(const Thread& thread, uint64_t start, std::string_view line) {
  const auto& shared = thread.space().shared;
  const auto found = shared.upper_bound(start);
  if (found == shared.end() || !found->second.range.contains(start) || !found->second.object ||
      !found->second.object->held) {
    return std::string(line);
  }
  const SharedObject& object = *found->second.object;
  std::string name;
  for (const char letter : object.name) name += letter == '\n' ? "\\012" : std::string(1, letter);
  const size_t device = line.rfind(' ', line.find(':'));
  return fmt::format("{} {:02x}:{:02x} {:<26} {}\n", line.substr(0, device),
                     major(object.id.device), minor(object.id.device), object.id.inode, name);
}

// Every variant gets the leader's text with its own addresses. So all of them parse lines of the
// same length, and make the same calls while they do. Another process's text is input like any
// other.
std::string translate_maps(const Thread& thread, std::string_view text, unsigned variant,
                           bool is_own) {
  std::string result;
  bool is_hidden = false;
  for (size_t end = 0; (end = text.find('\n')) != std::string::npos; text.remove_prefix(end + 1)) {
    std::string_view line = text.substr(0, end + 1);
    uint64_t start = 0;
    const char* rest = std::from_chars(line.begin(), line.end(), start, 16).ptr;
    if (rest != line.begin() && (*rest == '-' || *rest == ' ')) {
      is_hidden = is_in_hidden_zone(thread.run, {start, start + 1});
      if (is_hidden && line.ends_with("[rollup]\n")) {
        start = thread.leader().runtime().vdso();
        is_hidden = false;
      }
      if (is_hidden) continue;
      const uint64_t shift = is_own ? thread.run.translate(start, variant) - start : 0;
      result += fmt::format("{:08x}", start + shift);
      if (uint64_t stop = 0; *rest == '-') {
        rest = std::from_chars(rest + 1, line.end(), stop, 16).ptr;
        result += fmt::format("-{:08x}", stop + shift);
      }
      line.remove_prefix(rest - line.begin());
      if (is_own && line.starts_with(' ') && line.find(" /memfd:") != std::string::npos) {
        result += name_held_file(thread, start, line);
        continue;
      }
    }
    if (!is_hidden) result += line;
  }
  return result;
}

std::string text_for(const Thread& thread, LocalFile::Kind kind, const std::string& text,
                     unsigned variant) {
  switch (kind) {
    case LocalFile::Kind::Auxv:
      return read_file(fmt::format("/proc/{}/auxv", thread.task(variant).tid()));
    case LocalFile::Kind::Call:
      return censor_call(thread.run, text);
    case LocalFile::Kind::Status:
      return censor_status(text);
    default:
      return translate_maps(thread, text, variant, kind == LocalFile::Kind::Maps);
  }
}

void take_snapshot(Thread& thread, uint64_t fd, LocalFile& file) {
  const std::string text = read_file(descriptor_path(thread.leader(), fd));
  file.contents.clear();
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    file.contents.push_back(text_for(thread, file.kind, text, variant));
  }
}

int64_t read_local(Thread& thread, uint64_t fd, LocalFile& file, uint64_t position) {
  if (position == 0 || file.contents.empty()) take_snapshot(thread, fd, file);
  if (position >= file.contents[0].size()) return 0;
  uint64_t total = 0;
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    const std::string_view text = file.contents[variant];
    std::string_view rest = text.substr(std::min<uint64_t>(position, text.size()));
    total = 0;
    bool stored = true;
    for_each_output(thread, variant, std::ssize(rest), [&](const Span& span) {
      const size_t size = std::min(span.filled, rest.size());
      stored = stored && thread.task(variant).memory().write(span.address, rest.data(), size);
      rest.remove_prefix(size);
      total += size;
    });
    if (!stored) return -EFAULT;
  }
  const bool is_auxiliary = file.kind == LocalFile::Kind::Auxv;
  if (thread.run.nodes != nullptr && (is_auxiliary || file.kind == LocalFile::Kind::Maps)) {
    thread.run.nodes->listed(thread, is_auxiliary, file.contents[0], position, total);
  }
  return static_cast<int64_t>(total);
}

void use_local(Thread& thread, const Access& access, uint64_t fd, LocalFile& file) {
  const syscalls::Arguments args = thread.args();
  // Writing to `mem` would go round page protection and comparison, and so would sendfile.
  if (file.kind == LocalFile::Kind::Mem) return refuse(thread, EIO);
  if (file.kind == LocalFile::Kind::Forbidden) return refuse(thread, EACCES);
  if (access.target >= 0) return thread.set_result(-EINVAL);
  const uint64_t number = thread.call().number;
  const bool lists = number == syscalls::nr::getdents || number == SYS_getdents64;
  const bool advances = access.offset < 0 || args[access.offset] == UINT64_MAX;
  if (file.kind == LocalFile::Kind::MapFiles && lists) return list_map_files(thread);
  if (file.kind == LocalFile::Kind::PageMap && number != SYS_lseek && !lists) {
    return read_page_map(thread, advances ? std::nullopt : std::optional(args[access.offset]));
  }
  if (lists || file.kind == LocalFile::Kind::MapFiles || file.kind == LocalFile::Kind::PageMap) {
    run_in_leader(thread, false);
    return;
  }
  if (number == SYS_lseek) {
    const auto whence = static_cast<int>(args[2]);
    const auto target = static_cast<int64_t>(args[1] + (whence == SEEK_CUR ? file.position : 0));
    if (target < 0 || (whence != SEEK_SET && whence != SEEK_CUR)) return thread.set_result(-EINVAL);
    file.position = target;
    return thread.set_result(target);
  }
  const int64_t result =
      read_local(thread, fd, file, advances ? file.position : args[access.offset]);
  if (advances && result > 0) file.position += result;
  thread.set_result(result);
}

// The part of the file at argument `index` that the call may read or change.
Range range_of_access(Thread& thread, const Access& access, int index) {
  constexpr uint64_t kLargest = uint64_t{1} << 62;
  const syscalls::Call& call = thread.call();
  const syscalls::Arguments args = thread.args();
  if (call.number == SYS_ftruncate || call.number == SYS_fallocate) return {0, kLargest};
  const bool has_two = access.source >= 0 && access.target >= 0;
  uint64_t start = access.offset >= 0 ? args[access.offset] : UINT64_MAX;
  if (has_two && call.args[index + 1].kind == syscalls::Kind::Buffer) {
    start = thread.leader().memory().get<uint64_t>(args[index + 1]).value_or(UINT64_MAX);
  }
  if (start == UINT64_MAX) start = thread.leader().call(SYS_lseek, {args[index], 0, SEEK_CUR});
  uint64_t size = args[!has_two ? 2 : call.number == SYS_sendfile ? 3 : 4];
  if (call.args[1].kind == syscalls::Kind::IoVector) {
    std::vector<syscalls::abi::IoVector> parts(std::min(size, syscalls::abi::kIoVectorMax));
    thread.leader().memory().read(args[1], parts.data(), parts.size() * sizeof parts[0]);
    size = 0;
    for (const auto& part : parts) size += std::min(part.length, syscalls::abi::kTransferMax);
  }
  return Range{0, std::min(size, kLargest)}.shifted(std::min(start, kLargest));
}

// The token is kept, so that no thread sees the real file and its shadows differ.
void change_shadowed(Thread& thread, const Access& access, SharedObject& object) {
  const syscalls::Arguments args = thread.args();
  const uint64_t number = thread.call().number;
  const int64_t result = run_in_leader(thread, false);
  object.follow_size();
  if (result < 0 || number == SYS_ftruncate) return;
  if (number == SYS_fallocate) {
    if ((args[1] & ~uint64_t{FALLOC_FL_KEEP_SIZE}) == 0) return;
    const bool shifts = (args[1] & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0;
    return object.refresh({args[2], shifts ? UINT64_MAX : args[2] + args[3]});
  }
  uint64_t end = 0;
  if (access.offset >= 0 && args[access.offset] != UINT64_MAX) {
    end = args[access.offset] + result;
  } else if (access.target == 2 && args[3] != 0) {
    end = thread.leader().memory().get<uint64_t>(args[3]).value_or(result);
  } else {
    end = thread.leader().call(SYS_lseek, {args[access.target], 0, SEEK_CUR});
  }
  object.refresh({end - result, end});
}

}  // namespace

bool handle_special_file(Thread& thread) {
  const Access access = access_of(thread.call().number);
  for (const int index : {access.source, access.target}) {
    if (index < 0) continue;
    const auto fd = static_cast<uint32_t>(thread.args()[index]);
    if (!is_special(thread, fd)) continue;
    const auto local = thread.process->local_files.find(fd);
    if (local != thread.process->local_files.end()) {
      use_local(thread, access, fd, local->second);
      return true;
    }
    const bool writes = index == access.target;
    if (!writes && (!thread.run.patrol.has_files() || thread.call().number == SYS_lseek)) continue;
    const auto status = descriptor_status(thread.leader(), fd);
    const auto object = status ? thread.run.shadows.find(FileId::of(*status)) : nullptr;
    if (object && object->held && !writes) {
      deliver_before_read(thread, object, range_of_access(thread, access, index));
    }
    // A writer must take its turn with those who map the file.
    if (object && writes &&
        share(thread, object->id, [&] { return std::shared_ptr(object); }) == object) {
      if (object->held) object->held->deliver(range_of_access(thread, access, index));
      change_shadowed(thread, access, *object);
      return true;
    }
  }
  return false;
}

void forget_descriptors(Thread& thread, uint64_t first, uint64_t last) {
  const auto from = static_cast<uint32_t>(first);
  const auto to = static_cast<uint32_t>(last);
  auto& local = thread.process->local_files;
  auto& channels = thread.process->channels;
  if (from > to) return;
  local.erase(local.lower_bound(from), local.upper_bound(to));
  channels.erase(channels.lower_bound(from), channels.upper_bound(to));
  if (thread.process->borrows_space) return;
  replication::DescriptorKinds& kinds = thread.space().block->descriptors;
  for (uint32_t fd = from; fd <= to && fd < replication::DescriptorKinds::kCached; ++fd) {
    kinds.forget(fd);
  }
}

}  // namespace mvee
