#include "ghumvee/handlers/proc_files.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <sstream>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/own_tasks.h"
#include "ghumvee/tracee/lending.h"
#include "syscalls/abi/numbers.h"

namespace mvee {
namespace {

using Kind = LocalFile::Kind;
using Path = std::filesystem::path;

struct ProcFile {
  std::string name;  // empty if it cannot be told
  pid_t owner = 0;   // as that mount numbers it
  bool is_monitors_mount = false;
};

pid_t as_pid(const std::string& text) {
  const bool is_number = text.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10)) : 0;
}

Path without_deletion_mark(std::string path) {
  for (const std::string_view mark : {" (deleted)", "//deleted"}) {
    if (path.ends_with(mark)) path.resize(path.size() - mark.size());
  }
  return path;
}

ProcFile by_last_components(const Path& path) {
  return {path.filename(), as_pid(path.parent_path().filename())};
}

// Which part of its file system the mount shows. Nothing if it is detached or out of sight.
std::optional<Path> root_of_mount(const Task& task, uint64_t mount) {
  std::istringstream lines(read_file(fmt::format("/proc/{}/mountinfo", task.tid())));
  for (std::string line; std::getline(lines, line);) {
    uint64_t id = 0;
    std::string parent, device, root;
    std::istringstream(line) >> id >> parent >> device >> root;
    if (id == mount) return without_deletion_mark(root);
  }
  return std::nullopt;
}

std::optional<ProcFile> find_in_proc(const Thread& thread, uint64_t fd, const struct stat& status) {
  if (major(status.st_dev) != 0 || status.st_size != 0) return std::nullopt;
  const std::string link = descriptor_path(thread.leader(), fd);
  struct statfs system {};
  if (statfs(link.c_str(), &system) != 0 || system.f_type != PROC_SUPER_MAGIC) return std::nullopt;
  struct statx own {};
  struct statx usual {};
  statx(AT_FDCWD, link.c_str(), 0, STATX_MNT_ID, &own);
  statx(AT_FDCWD, "/proc", 0, STATX_MNT_ID, &usual);

  ProcFile file = by_last_components(without_deletion_mark(read_link(link)));
  if (own.stx_mnt_id != usual.stx_mnt_id) {
    // A mount point can have any name.
    const std::optional<Path> root = root_of_mount(thread.leader(), own.stx_mnt_id);
    if ((own.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
      struct stat self {};
      const bool is_whole = lstat((link + "/self").c_str(), &self) == 0;
      file = is_whole ? ProcFile{"/"} : by_last_components(root.value_or(""));
    } else if (root && *root != "/") {
      file.owner = as_pid(*root->relative_path().begin());
    }
  }
  file.is_monitors_mount = status.st_dev == makedev(usual.stx_dev_major, usual.stx_dev_minor);
  return file;
}

bool has_monitors_numbers(const Thread& thread, const ProcFile& file) {
  return file.is_monitors_mount || is_in_monitors_pid_namespace(thread.leader());
}

Role role_of_owner(const Thread& thread, const ProcFile& file) {
  return has_monitors_numbers(thread, file) ? role_of(thread.run, file.owner) : Role::Leader;
}

bool is_callers(const Thread& thread, const ProcFile& file) {
  return std::ranges::any_of(thread.process->threads, [&](const Thread* other) {
    return file.owner == other->leader().tid() ||
           (file.owner == other->visible_tid && !file.is_monitors_mount);
  });
}

// What a file would be if it were the caller's own.
std::optional<Kind> kind_by_name(const std::string& name) {
  if (name == "maps" || name == "smaps" || name == "smaps_rollup" || name == "numa_maps")
    return Kind::Maps;
  if (name == "auxv") return Kind::Auxv;
  if (name == "syscall") return Kind::Call;
  if (name == "pagemap") return Kind::PageMap;
  if (name == "map_files") return Kind::MapFiles;
  return std::nullopt;
}

bool is_path_only(const Thread& thread, uint64_t fd) {
  struct stat link {};
  return lstat(descriptor_path(thread.leader(), fd).c_str(), &link) != 0 ||
         (link.st_mode & (S_IRUSR | S_IWUSR)) == 0;
}

bool must_not_be_written(const Thread& thread, uint64_t fd) {
  const std::optional<struct stat> status = descriptor_status(thread.leader(), fd);
  if (!status || !S_ISREG(status->st_mode)) return false;
  if (thread.run.own_files.contains(FileId::of(*status))) {
    struct stat link {};
    return lstat(descriptor_path(thread.leader(), fd).c_str(), &link) != 0 ||
           (link.st_mode & S_IWUSR) != 0;
  }
  if (is_hidden_object(thread, fd, *status)) return true;
  const std::optional<ProcFile> file = find_in_proc(thread, fd, *status);
  if (!file || (thread.leader().call(SYS_fcntl, {fd, F_GETFL}) & O_ACCMODE) == O_RDONLY)
    return false;
  return file->name.empty() || file->name == "mem" ||
         (file->owner != 0 && role_of_owner(thread, *file) >= Role::Follower);
}

}  // namespace

bool is_hidden_object(const Thread& thread, uint64_t fd, const struct stat& status) {
  if (!S_ISREG(status.st_mode) || status.st_nlink != 0) return false;
  const std::string name = read_link(descriptor_path(thread.leader(), fd));
  return name.starts_with(fmt::format("/memfd:{}", kOwnMemoryPrefix)) ||
         name == "/dev/zero (deleted)";
}

std::optional<Kind> local_kind(const Thread& thread, uint64_t fd, const struct stat& status) {
  if (is_hidden_object(thread, fd, status)) return Kind::Forbidden;
  const std::optional<ProcFile> file = find_in_proc(thread, fd, status);
  if (!file) return std::nullopt;
  if (file->name == "mem") return Kind::Mem;
  if (file->name.empty()) return Kind::Forbidden;
  const std::optional<Kind> kind = kind_by_name(file->name);
  if ((!kind && file->name != "stat") || is_path_only(thread, fd)) return std::nullopt;
  if (file->owner == 0) return kind ? std::optional(Kind::Forbidden) : std::nullopt;
  if (is_callers(thread, *file)) return kind;

  const Role role = role_of_owner(thread, *file);
  if (role >= Role::Follower) return kind ? Kind::Forbidden : Kind::Status;
  if (role == Role::Outsider || kind == Kind::Auxv) return std::nullopt;
  return kind == Kind::Maps ? Kind::OthersMaps : kind;
}

pid_t task_of_directory(const Thread& thread, uint64_t fd) {
  const std::optional<struct stat> status = descriptor_status(thread.leader(), fd);
  if (!status || !S_ISDIR(status->st_mode)) return 0;
  const std::optional<ProcFile> file = find_in_proc(thread, fd, *status);
  if (!file || !has_monitors_numbers(thread, *file)) return 0;
  const std::string text = read_file(descriptor_path(thread.leader(), fd) + "/stat");
  return static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10));
}

void check_opened_file(Thread& thread) {
  const syscalls::Call& call = thread.call();
  const int64_t fd = thread.leader().registers.result();
  const bool opens = call.number == syscalls::nr::open || call.number == SYS_openat ||
                     call.number == SYS_openat2 || call.number == syscalls::nr::creat ||
                     call.number == SYS_open_by_handle_at || call.number == SYS_pidfd_getfd;
  if (!opens || !call.effect || fd < 0 || !must_not_be_written(thread, fd)) return;
  thread.leader().call(SYS_close, {static_cast<uint64_t>(fd)});
  forget_descriptors(thread, fd, fd);
  refuse(thread, EACCES);
}

}  // namespace mvee
