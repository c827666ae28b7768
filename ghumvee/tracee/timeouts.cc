#include "ghumvee/tracee/timeouts.h"

#include <sys/syscall.h>
#include "syscalls/abi/numbers.h"

namespace mvee {

syscalls::Arguments RestartedTimeout::shorten(uint64_t number, syscalls::Arguments args,
                                              const Memory& memory, uint64_t room) {
  using std::chrono::milliseconds;
  using std::chrono::nanoseconds;
  const bool is_number = number == syscalls::nr::epoll_wait || number == SYS_epoll_pwait;
  if (!is_number && number != SYS_epoll_pwait2 && number != SYS_rt_sigtimedwait &&
      number != SYS_semtimedop) {
    return args;
  }
  uint64_t& argument = args[number == SYS_rt_sigtimedwait ? 2 : 3];
  const Clock::time_point now = Clock::now();
  if (argument == 0 || (is_number && static_cast<int>(argument) <= 0)) return args;
  if (argument != given_) {
    const auto time = is_number ? std::nullopt : memory.get<timespec>(argument);
    if (!is_number && (!time || time->tv_sec > INT32_MAX)) return args;
    end_ = now + (time ? std::chrono::seconds(time->tv_sec) + nanoseconds(time->tv_nsec)
                       : milliseconds(static_cast<int>(argument)));
  }
  const nanoseconds left = std::max(end_ - now, nanoseconds(0));
  if (is_number) {
    // The upper half, which the kernel ignores, tells this call from a new one.
    constexpr uint64_t kMark = uint64_t{0x6d766565} << 32;
    argument = given_ = kMark | std::chrono::ceil<milliseconds>(left).count();
  } else if (memory.put(room,
                        timespec{left.count() / 1'000'000'000, left.count() % 1'000'000'000})) {
    argument = given_ = room;
  }
  return args;
}

}  // namespace mvee
