// Descriptors that the leader cannot use on everyone's behalf: the files of /proc that describe the
// address space, and files whose shadows must be kept in step.
#include <fmt/core.h>
#include <linux/falloc.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <charconv>
#include <cstring>
#include <filesystem>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/handlers/spans.h"
#include "ghumvee/tracee/lending.h"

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
    case SYS_pread64: case SYS_preadv: case SYS_preadv2: return {.source = 0, .offset = 3};
    case SYS_write: case SYS_writev: case SYS_ftruncate: case SYS_fallocate: return {.target = 0};
    case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2: return {.target = 0, .offset = 3};
    case SYS_sendfile: return {.source = 1, .target = 0};
    case SYS_splice: case SYS_copy_file_range: return {.source = 0, .target = 2};
    default: return {};
      // clang-format on
  }
}

std::optional<LocalFile::Kind> local_kind(const Thread& thread, uint64_t fd) {
  const std::string link = descriptor_path(thread.leader(), fd);
  struct statfs system {};
  if (statfs(link.c_str(), &system) != 0 || system.f_type != PROC_SUPER_MAGIC) return std::nullopt;
  const std::filesystem::path path = read_link(link);
  const std::string name = path.filename();
  if (name == "mem") return LocalFile::Kind::Mem;
  const std::string owner = path.parent_path().filename();
  const bool is_own = std::ranges::any_of(thread.process->threads, [&](const Thread* other) {
    return owner == std::to_string(other->visible_tid) ||
           owner == std::to_string(other->leader().tid());
  });
  if (!is_own) return std::nullopt;
  if (name == "auxv") return LocalFile::Kind::Auxv;
  if (name == "maps" || name == "smaps" || name == "smaps_rollup" || name == "numa_maps") {
    return LocalFile::Kind::Maps;
  }
  return std::nullopt;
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
  if (S_ISREG(status->st_mode)) {
    const auto local = status->st_size == 0 ? local_kind(thread, fd) : std::nullopt;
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

// Every variant gets the leader's text with its own addresses. So all of them parse lines of the
// same length, and make the same calls while they do.
std::string translate_maps(const Thread& thread, std::string_view text, unsigned variant) {
  const replication::AddressMap& map = thread.run.variants[0].map;
  std::string result;
  bool is_hidden = false;
  for (size_t end = 0; (end = text.find('\n')) != std::string::npos; text.remove_prefix(end + 1)) {
    std::string_view line = text.substr(0, end + 1);
    uint64_t start = 0;
    const char* rest = std::from_chars(line.begin(), line.end(), start, 16).ptr;
    if (rest != line.begin() && (*rest == '-' || *rest == ' ')) {
      is_hidden = map.at(replication::zone::kHidden).contains(start) &&
                  thread.space().overlaps_monitor(0, {start, start + 1});
      const uint64_t shift = thread.run.translate(start, variant) - start;
      std::string addresses = fmt::format("{:08x}", start + shift);
      if (uint64_t stop = 0; *rest == '-') {
        rest = std::from_chars(rest + 1, line.end(), stop, 16).ptr;
        addresses += fmt::format("-{:08x}", stop + shift);
      }
      line.remove_prefix(rest - line.begin());
      if (!is_hidden) result += addresses;
    }
    if (!is_hidden) result += line;
  }
  return result;
}

void take_snapshot(Thread& thread, uint64_t fd, LocalFile& file) {
  const std::string text = read_file(descriptor_path(thread.leader(), fd));
  file.contents.clear();
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    file.contents.push_back(
        file.kind == LocalFile::Kind::Maps
            ? translate_maps(thread, text, variant)
            : read_file(fmt::format("/proc/{}/auxv", thread.task(variant).tid())));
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
  return static_cast<int64_t>(total);
}

void use_local(Thread& thread, const Access& access, uint64_t fd, LocalFile& file) {
  const syscalls::Arguments args = thread.args();
  // Writing to `mem` would go round page protection and comparison, and so would sendfile.
  if (file.kind == LocalFile::Kind::Mem) return refuse(thread, EIO);
  if (access.target >= 0) return thread.set_result(-EINVAL);
  if (thread.call().number == SYS_lseek) {
    const auto whence = static_cast<int>(args[2]);
    const auto target = static_cast<int64_t>(args[1] + (whence == SEEK_CUR ? file.position : 0));
    if (target < 0 || (whence != SEEK_SET && whence != SEEK_CUR)) return thread.set_result(-EINVAL);
    file.position = target;
    return thread.set_result(target);
  }
  const bool advances = access.offset < 0 || args[access.offset] == UINT64_MAX;
  const int64_t result =
      read_local(thread, fd, file, advances ? file.position : args[access.offset]);
  if (advances && result > 0) file.position += result;
  thread.set_result(result);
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
    const auto status =
        index == access.target ? descriptor_status(thread.leader(), fd) : std::nullopt;
    const auto object = status ? thread.run.shadows.find(FileId::of(*status)) : nullptr;
    // A writer must take its turn with those who map the file.
    if (object && share(thread, object->id, [&] { return std::shared_ptr(object); }) == object) {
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
