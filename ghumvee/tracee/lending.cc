#include "ghumvee/tracee/lending.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cstring>

namespace mvee {
namespace {

// A message that carries one descriptor, laid out to live at `address`.
struct Parcel {
  explicit Parcel(uint64_t address = 0) {
    header.msg_control = reinterpret_cast<void*>(address + offsetof(Parcel, control));
    header.msg_controllen = control.size();
  }
  cmsghdr* rights() { return reinterpret_cast<cmsghdr*>(control.data()); }

  msghdr header{};
  alignas(cmsghdr) std::array<uint8_t, CMSG_SPACE(sizeof(int))> control{};
};

bool send_descriptor(const Descriptor& socket, int fd) {
  Parcel parcel;
  parcel.header.msg_control = parcel.control.data();
  *parcel.rights() = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(parcel.rights()), &fd, sizeof fd);
  return sendmsg(socket.get(), &parcel.header, MSG_DONTWAIT) == 0;
}

int64_t receive_descriptor(Task& task, uint64_t socket) {
  const uint64_t scratch = task.runtime().scratch();
  Parcel parcel(scratch);
  task.memory().put(scratch, parcel);
  const int64_t result = task.call(SYS_recvmsg, {socket, scratch, MSG_DONTWAIT | MSG_CMSG_CLOEXEC});
  if (result < 0) return result;
  if (!task.memory().read(scratch, &parcel, sizeof parcel) || parcel.header.msg_controllen == 0) {
    return -EMFILE;
  }
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(parcel.rights()), sizeof fd);
  return fd;
}

// Works after chroot and changes of user, but takes more stops and needs pidfd_getfd.
int64_t lend_by_socket(Task& task, pid_t process, const Descriptor& file) {
  const uint64_t scratch = task.runtime().scratch();
  int64_t result = task.call(SYS_socketpair, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, scratch});
  const auto ends = task.memory().get<std::array<uint32_t, 2>>(scratch);
  if (result < 0 || !ends) return result < 0 ? result : -EFAULT;
  const Descriptor sender = take_copy(process, (*ends)[0]);
  result = sender && send_descriptor(sender, file.get()) ? 0 : -errno;
  task.call(SYS_close, {(*ends)[0]});
  if (result == 0) result = receive_descriptor(task, (*ends)[1]);
  task.call(SYS_close, {(*ends)[1]});
  return result;
}

int64_t lend_by_name(Task& task, const Descriptor& file, int access) {
  const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), file.get());
  const uint64_t scratch = task.runtime().scratch();
  task.memory().write(scratch, path.c_str(), path.size() + 1);
  const int64_t fd =
      task.call(SYS_openat, {static_cast<uint64_t>(AT_FDCWD), scratch,
                             static_cast<uint64_t>(access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)});
  if (fd < 0) return fd;
  // The task may have a /proc of its own making.
  struct stat wanted {};
  const std::optional<struct stat> got = descriptor_status(task, fd);
  if (got && fstat(file.get(), &wanted) == 0 && FileId::of(*got) == FileId::of(wanted)) return fd;
  task.call(SYS_close, {static_cast<uint64_t>(fd)});
  return -ENOENT;
}

}  // namespace

Descriptor take_copy(pid_t process, uint64_t fd) {
  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), fd, 0)));
}

std::string descriptor_path(const Task& task, uint64_t fd) {
  return fmt::format("/proc/{}/fd/{}", task.tid(), static_cast<uint32_t>(fd));
}

std::optional<struct stat> descriptor_status(const Task& task, uint64_t fd) {
  struct stat status {};
  if (stat(descriptor_path(task, fd).c_str(), &status) != 0) return std::nullopt;
  return status;
}

Descriptor reopen(const Task& task, pid_t process, uint64_t fd) {
  Descriptor file(open(descriptor_path(task, fd).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file ? std::move(file) : take_copy(process, fd);
}

int64_t lend(Task& task, pid_t process, const Descriptor& file, int access) {
  const int64_t fd = lend_by_name(task, file, access);
  return fd >= 0 ? fd : lend_by_socket(task, process, file);
}

}  // namespace mvee
