#include "ghumvee/tracee/timeouts.h"

#include <sys/syscall.h>

namespace mvee {

void RestartedTimeout::shorten(Registers& registers, const Memory& memory, uint64_t room) {
  using std::chrono::milliseconds;
  using std::chrono::nanoseconds;
  const uint64_t number = registers.call_number();
  const bool is_number = number == SYS_epoll_wait || number == SYS_epoll_pwait;
  if (!is_number && number != SYS_epoll_pwait2 && number != SYS_rt_sigtimedwait &&
      number != SYS_semtimedop) {
    return;
  }
  unsigned long long& argument = number == SYS_rt_sigtimedwait ? registers.rdx : registers.r10;
  const Clock::time_point now = Clock::now();
  if (argument == 0 || (is_number && static_cast<int>(argument) <= 0)) return;
  if (argument != given_) {
    const auto time = is_number ? std::nullopt : memory.get<timespec>(argument);
    if (!is_number && (!time || time->tv_sec > INT32_MAX)) return;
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
}

}  // namespace mvee
