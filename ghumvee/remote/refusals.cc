#include "ghumvee/remote/refusals.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/tracee/lending.h"
#include "syscalls/abi/numbers.h"

namespace mvee::remote {
namespace {

struct Refusal {
  int error = 0;
  std::string_view what;  // empty if programs expect the error, as on another machine
  std::string object{};
};

Refusal judge_mapping(const Thread& thread) {
  constexpr off_t kLargestFile = off_t{4} << 30;
  const syscalls::Arguments args = thread.args();
  if ((args[3] & MAP_ANONYMOUS) != 0) return {};
  const std::optional<struct stat> status = descriptor_status(thread.leader(), args[4]);
  if (!status || !S_ISREG(status->st_mode)) return {};
  const std::string link = descriptor_path(thread.leader(), args[4]);
  struct stat access {};
  if ((args[3] & MAP_TYPE) != MAP_PRIVATE &&
      (lstat(link.c_str(), &access) != 0 || (access.st_mode & S_IWUSR) != 0)) {
    return {EACCES, "a shared mapping of a file that is open for writing", read_link(link)};
  }
  if (status->st_size <= kLargestFile) return {};
  return {ENODEV, "a mapping of a file over 4 GiB", read_link(link)};
}

Refusal judge(const Thread& thread) {
  if (thread.call().runs_in != syscalls::Runs::Handler) {
    // IP-MON takes its key at another time on each host, so the numbers would differ.
    return {thread.call().number == SYS_pkey_alloc ? ENOSPC : 0};
  }
  switch (thread.call().number) {
    case SYS_mmap:
      return judge_mapping(thread);
    case SYS_shmat:
      return {EACCES, "System V shared memory"};
    case SYS_semctl:
      return {EINVAL, "GETALL and SETALL of semctl"};
    case SYS_io_setup:
      return {ENOSYS, "Linux AIO"};
    case SYS_vmsplice:
      return {ENOSYS, "vmsplice"};
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
      return {ENOSYS, "process_vm_readv and process_vm_writev"};
    case SYS_get_robust_list:
      return {ENOSYS, "get_robust_list"};
    case syscalls::nr::sysfs:
      return {ENOSYS, "sysfs"};
    default:
      return {};
  }
}

}  // namespace

bool Refusals::apply(Thread& thread) {
  const Refusal refusal = judge(thread);
  if (refusal.error == 0) return false;
  refuse(thread, refusal.error);
  const std::lock_guard lock(mutex_);
  if (refusal.what.empty() || !told_.insert(refusal.what).second) return true;
  thread.run.observer.complain(
      fmt::format("a remote follower cannot follow {}, so {} gets the error '{}'{}{}", refusal.what,
                  thread.process->path, error_text(refusal.error),
                  refusal.object.empty() ? "" : " for ", refusal.object));
  return true;
}

}  // namespace mvee::remote
