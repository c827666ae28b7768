#include "ghumvee/translation/replies.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "ghumvee/translation/flags.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/codec/outputs.h"

namespace mvee::translation {
namespace {

namespace abi = syscalls::abi;
namespace nr = syscalls::nr;
using Take = std::function<std::string()>;

// Members that lie together on both. Where one is narrower on arm64, its low bytes count.
struct Member {
  uint8_t on_x86, on_arm, size;
};

struct Layout {
  size_t x86_size, arm_size;
  std::span<const Member> members;
};

constexpr Member kStatusMembers[] = {
    {0, 0, 16},    // st_dev, st_ino
    {16, 20, 4},   // st_nlink
    {24, 16, 4},   // st_mode
    {28, 24, 8},   // st_uid, st_gid
    {40, 32, 8},   // st_rdev
    {48, 48, 12},  // st_size, st_blksize
    {64, 64, 56},  // st_blocks, and the three times
};
constexpr Member kEpollEventMembers[] = {{0, 0, 4}, {4, 8, 8}};
constexpr Member kSemaphoreMembers[] = {
    {0, 0, 56},   // sem_perm, sem_otime
    {64, 56, 8},  // sem_ctime
    {80, 64, 8},  // sem_nsems
};

constexpr Layout kStatus{abi::kX86.status_size, abi::kArm.status_size, kStatusMembers};
constexpr Layout kEpollEvent{abi::kX86.epoll_event_size, abi::kArm.epoll_event_size,
                             kEpollEventMembers};
constexpr Layout kSemaphoreStatus{abi::kX86.semaphore_status_size, abi::kArm.semaphore_status_size,
                                  kSemaphoreMembers};

std::string convert(const Layout& layout, const std::string& elements) {
  const size_t count = elements.size() / layout.x86_size;
  std::string converted(count * layout.arm_size, 0);
  for (size_t index = 0; index < count; ++index) {
    for (const Member& member : layout.members) {
      std::memcpy(&converted[index * layout.arm_size + member.on_arm],
                  &elements[index * layout.x86_size + member.on_x86], member.size);
    }
  }
  return converted;
}

std::string words(std::initializer_list<int64_t> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(int64_t)};
}

Spans spans_of_select(const Form& call, int64_t result, const Take& take) {
  Spans spans;
  for (unsigned set = 1; set <= 3 && result >= 0; ++set) {
    if (call.value(set) != 0) spans.push_back(take());
  }
  if (call.value(4) == 0) return spans;
  abi::Timespec left{};
  take().copy(reinterpret_cast<char*>(&left), sizeof left);
  spans.push_back(
      words({static_cast<int64_t>(left.seconds), static_cast<int64_t>(left.nanoseconds * 1000)}));
  return spans;
}

bool gets_semaphore_status(uint64_t command) {
  return command == 2 || command == 18 || command == 20;  // IPC_STAT, SEM_STAT, SEM_STAT_ANY
}

}  // namespace

bool changes_reply(uint64_t number) {
  constexpr auto kChanged = std::to_array<uint64_t>(
      {nr::stat, nr::lstat, nr::fstat, nr::newfstatat, nr::epoll_wait, nr::epoll_pwait,
       nr::epoll_pwait2, nr::semctl, nr::poll, nr::select, nr::time, nr::alarm, nr::fcntl});
  return std::ranges::count(kChanged, number) != 0;
}

int64_t result_on_arm(const Form& call, int64_t result) {
  if (result < 0) return result;
  if (call.number == nr::time || call.number == nr::alarm) return 0;
  const bool gets_flags = call.number == nr::fcntl && call.value(1) == F_GETFL;
  return gets_flags ? static_cast<int64_t>(open_flags_on_arm(result)) : result;
}

std::optional<Spans> outputs_on_arm(const Form& call, int64_t result, const Take& take) {
  const auto converted = [&](unsigned argument, const Layout& layout) {
    return result < 0 || call.value(argument) == 0 ? Spans{} : Spans{convert(layout, take())};
  };
  switch (call.number) {
    case nr::stat:
    case nr::lstat:
    case nr::fstat:
      return converted(1, kStatus);
    case nr::newfstatat:
      return converted(2, kStatus);
    case nr::epoll_wait:
    case nr::epoll_pwait:
    case nr::epoll_pwait2:
      return converted(1, kEpollEvent);
    case nr::semctl:
      if (!gets_semaphore_status(call.value(2))) return std::nullopt;
      return converted(3, kSemaphoreStatus);
    case nr::poll:  // it does not say how much time is left, as ppoll does
      if (call.value(0) == 0) return Spans{};
      return syscalls::codec::is_filled(syscalls::When::SuccessOrInterrupted, result)
                 ? Spans{take()}
                 : Spans{};
    case nr::select:
      return spans_of_select(call, result, take);
    case nr::time:
      if (result >= 0 && call.value(0) != 0) take();
      return Spans{words({result, 0})};
    case nr::alarm:
      return Spans{words({0, 0, result, 0})};
    default:
      return std::nullopt;
  }
}

}  // namespace mvee::translation
