// A busy server's short replies. The leader tells the program that each was written, and sends them
// together once the followers have agreed, so that the variants meet once for many replies.
//
// A write is deferred only if the kernel would take all of it now, so short writes and errors still
// reach the program. Everything but input sends the queue first, which keeps effects in order.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "syscalls/abi/numbers.h"
#include "syscalls/table/row.h"

namespace mvee::replication {

// Who may use the queue; in the group's block. No stray byte turns one state into another.
enum class QueueState : uint32_t {
  Empty = 0,
  Waiting = 0x1f2e3d4c,
  InLeader = 0x5b6a7988,
  InMonitor = 0x97a6b5c4,
};

// It lies in the staging area of the token's owner, where no follower can change it.
struct DeferredWrites {
  static constexpr uint32_t kMostWrites = 16;
  static constexpr uint32_t kLargestWrite = 16 * 1024;

  struct Write {
    int32_t fd;
    uint32_t flags;  // of send
    uint32_t size;
    uint32_t room;  // that the socket had
  };

  // The area has other uses, and the state that says what it holds may have been damaged.
  static constexpr uint64_t kMark = 0xd3f3'44ed'9ae5'e501;

  uint64_t mark;
  uint64_t position;  // in the log, up to which the followers must have agreed
  uint32_t count;
  std::array<Write, kMostWrites> writes;
  std::array<std::array<uint8_t, kLargestWrite>, kMostWrites> data;

  // `kernel(number, arguments)` makes a call.
  template <class Kernel>
  void send(Kernel&& kernel) {
    if (mark != kMark) return;
    // Sending would use up an error that has come meanwhile, which the program must get instead.
    std::array<pollfd, kMostWrites> states{};
    for (uint32_t index = 0; index < count; ++index) states[index].fd = writes[index].fd;
    kernel(syscalls::nr::poll, {reinterpret_cast<uint64_t>(states.data()), count, 0});
    for (uint32_t index = 0; index < count; ++index) {
      if ((states[index].revents & (POLLHUP | POLLNVAL)) != 0) continue;
      send_whole(writes[index], data[index].data(), kernel);
    }
    count = 0;
  }

 private:
  // The socket was empty, so it takes less only if the machine is out of memory for sockets. The
  // connection is then cut rather than left with a hole.
  template <class Kernel>
  static void send_whole(const Write& write, const uint8_t* bytes, Kernel& kernel) {
    constexpr uint64_t kPatience = 200;  // milliseconds
    const auto fd = static_cast<uint64_t>(write.fd);
    for (uint64_t done = 0; done < write.size;) {
      const int64_t result =
          kernel(SYS_sendto, {fd, reinterpret_cast<uint64_t>(bytes + done), write.size - done,
                              write.flags | MSG_DONTWAIT | MSG_NOSIGNAL});
      pollfd room{write.fd, POLLOUT, 0};
      if (result > 0) {
        done += result;
      } else if (result != -EAGAIN || kernel(syscalls::nr::poll, {reinterpret_cast<uint64_t>(&room),
                                                                  1, kPatience}) == 0) {
        kernel(SYS_shutdown, {fd, SHUT_RDWR});
        return;
      }
    }
  }
};

}  // namespace mvee::replication
