#include "ghumvee/translation/calls.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>

#include "ghumvee/translation/flags.h"
#include "syscalls/abi/layouts.h"
#include "syscalls/abi/numbers.h"

namespace mvee::translation {
namespace {

namespace abi = syscalls::abi;
namespace nr = syscalls::nr;
using Kind = replication::Item::Kind;
using Words = std::vector<uint64_t>;

Argument number(uint32_t value) { return {{Kind::Value, value}}; }

Argument pointer_to(const Words& words) {
  const auto* bytes = reinterpret_cast<const char*>(words.data());
  return {{Kind::Value, 1}, {Kind::Bytes, 0, {bytes, words.size() * sizeof(uint64_t)}}};
}

// Empty unless the argument points to a plain structure that could be read whole.
Words words_in(const Argument& argument, size_t count) {
  if (argument.size() != 2 || argument[1].bytes.size() != count * sizeof(uint64_t)) return {};
  Words words(count);
  std::memcpy(words.data(), argument[1].bytes.data(), argument[1].bytes.size());
  return words;
}

// Whatever is out of range stays so.
uint64_t as_nanoseconds(uint64_t microseconds) {
  return std::min<uint64_t>(microseconds, 1'000'000) * 1000;
}

Argument timeout_of_poll(int32_t milliseconds) {
  if (milliseconds < 0) return number(0);
  const auto time = static_cast<uint64_t>(milliseconds);
  return pointer_to({time / 1000, time % 1000 * 1'000'000});
}

Argument timeout_of_select(const Argument& timeout) {
  const Words words = words_in(timeout, 2);
  return words.empty() ? timeout : pointer_to({words[0], as_nanoseconds(words[1])});
}

// As Shape::FileTimes records them.
Argument file_times(const Argument& times, bool has_fractions) {
  const Words words = words_in(times, has_fractions ? 4 : 2);
  if (words.empty()) return times;
  Argument argument = number(1);
  for (size_t index = 0; index < words.size(); index += has_fractions ? 2 : 1) {
    argument.push_back({Kind::Value, has_fractions ? as_nanoseconds(words[index + 1]) : 0});
    argument.push_back({Kind::Value, words[index]});
  }
  return argument;
}

// For the calls that arm64 lacks, and for fstat, which C libraries use or not by their version.
Form newer(const Form& call) {
  const auto& [a, b, c, d, e, unused] = call.args;
  const Argument here = number(AT_FDCWD);
  const Argument zero = number(0);
  const Argument one = number(1);  // or a pointer
  const Argument no_follow = number(AT_SYMLINK_NOFOLLOW);
  switch (call.number) {
    // clang-format off
    case nr::open: return {nr::openat, {here, a, b, c}};
    case nr::creat: return {nr::openat, {here, a, number(O_CREAT | O_WRONLY | O_TRUNC), b}};
    case nr::stat: return {nr::newfstatat, {here, a, b, zero}};
    case nr::lstat: return {nr::newfstatat, {here, a, b, no_follow}};
    case nr::fstat: return {nr::newfstatat, {a, Argument{one[0], zero[0]}, b, number(AT_EMPTY_PATH)}};
    case nr::access: return {nr::faccessat, {here, a, b}};
    case nr::readlink: return {nr::readlinkat, {here, a, b, c}};
    case nr::mkdir: return {nr::mkdirat, {here, a, b}};
    case nr::mknod: return {nr::mknodat, {here, a, b, c}};
    case nr::rmdir: return {nr::unlinkat, {here, a, number(AT_REMOVEDIR)}};
    case nr::unlink: return {nr::unlinkat, {here, a, zero}};
    case nr::rename: return {nr::renameat, {here, a, here, b}};
    case nr::link: return {nr::linkat, {here, a, here, b, zero}};
    case nr::symlink: return {nr::symlinkat, {a, here, b}};
    case nr::chmod: return {nr::fchmodat, {here, a, b}};
    case nr::chown: return {nr::fchownat, {here, a, b, c, zero}};
    case nr::lchown: return {nr::fchownat, {here, a, b, c, no_follow}};
    case nr::utime: return {nr::utimensat, {here, a, file_times(b, false), zero}};
    case nr::utimes: return {nr::utimensat, {here, a, file_times(b, true), zero}};
    case nr::futimesat: return {nr::utimensat, {a, b, file_times(c, true), zero}};
    case nr::pipe: return {nr::pipe2, {a, zero}};
    case nr::eventfd: return {nr::eventfd2, {a, zero}};
    case nr::signalfd: return {nr::signalfd4, {a, b, c, zero}};
    case nr::inotify_init: return {nr::inotify_init1, {zero}};
    case nr::epoll_create: return {nr::epoll_create1, {zero}};
    case nr::epoll_wait: return {nr::epoll_pwait, {a, b, c, d, zero, zero}};
    case nr::poll: return {nr::ppoll, {a, b, timeout_of_poll(static_cast<int32_t>(call.value(2))), zero, zero}};
    case nr::pause: return {nr::ppoll, {zero, zero, zero, zero, zero}};
    case nr::select: return {nr::pselect6, {a, b, c, d, timeout_of_select(e), zero}};
    case nr::getpgrp: return {nr::getpgid, {zero}};
    case nr::time: return {nr::clock_gettime, {number(CLOCK_REALTIME_COARSE), one}};
    case nr::alarm: return {nr::setitimer, {number(ITIMER_REAL), pointer_to({0, 0, call.value(0), 0}), one}};
    // dup3 refuses two equal descriptors, so the C library only checks that it is open.
    case nr::dup2: return a == b ? Form{nr::fcntl, {a, number(F_GETFL)}} : Form{nr::dup3, {a, b, zero}};
    default: return call;
      // clang-format on
  }
}

void change_open_flags(Argument& argument) {
  if (!argument.empty()) argument[0].value = open_flags_on_arm(argument[0].value);
}

void change_flags(Form& call) {
  switch (call.number) {
    case nr::openat:
    case nr::open_by_handle_at:
      return change_open_flags(call.args[2]);
    case nr::pipe2:
    case nr::fanotify_init:
      return change_open_flags(call.args[1]);
    case nr::fcntl:
      if (call.value(1) == F_SETFL) change_open_flags(call.args[2]);
      return;
    case nr::openat2:
      if (Argument& how = call.args[2]; how.size() > 1 && how[1].bytes.size() >= sizeof(uint64_t)) {
        uint64_t flags = 0;
        std::memcpy(&flags, how[1].bytes.data(), sizeof flags);
        flags = open_flags_on_arm(flags);
        std::memcpy(how[1].bytes.data(), &flags, sizeof flags);
      }
      return;
    default:
      return;
  }
}

// The C library looks for its own data, such as the list of character sets, in a folder that is
// named after the instruction set. Only a call that changes nothing may differ in that.
void change_library_folder(Form& call) {
  constexpr std::string_view kOnX86 = "/lib/x86_64-linux-gnu/";
  const bool only_looks =
      call.number == nr::newfstatat || call.number == nr::faccessat ||
      (call.number == nr::openat && (call.value(2) & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY);
  Argument& path = call.args[1];
  if (!only_looks || path.size() != 3) return;
  for (const std::string prefix : {"", "/usr"}) {
    if (!path[2].bytes.starts_with(prefix + std::string(kOnX86))) continue;
    path[2].bytes.replace(prefix.size(), kOnX86.size(), "/lib/aarch64-linux-gnu/");
    path[1].value = path[2].bytes.size();
  }
}

// Of the four calls, each C library uses those that it has code for. The places and the size of
// the stack are the variant's own. A record ends with the cgroup and the number of chosen ids.
Form as_clone(const Form& call) {
  uint64_t flags = SIGCHLD;
  if (call.number == nr::vfork) flags |= CLONE_VM | CLONE_VFORK;
  if (call.number == nr::clone) flags = call.value(0);
  if (call.number == nr::clone3) flags = call.value(0, 1) | call.value(0, 2);
  const size_t count = call.args[0].size();
  return {nr::clone,
          {Argument{{Kind::Value, flags},
                    {Kind::Value, call.value(0, count - 2)},
                    {Kind::Value, call.value(0, count - 1)}}}};
}

// The kernel ignores the size without a mask, and C libraries pass anything then.
void drop_unused_mask_size(Form& call, unsigned mask) {
  if (call.value(mask) == 0) call.args[mask + 1] = number(0);
}

// Only x86-64 needs one.
void drop_restorer(Argument& action) {
  constexpr size_t kFlags = 2;
  constexpr size_t kRestorer = 3;
  if (action.size() <= kRestorer) return;
  action[kFlags].value &= ~abi::SignalAction::kHasRestorer;
  action[kRestorer].value = 0;
}

void drop_differences_of_libraries(Form& call) {
  constexpr size_t kStackSize = 3;
  switch (call.number) {
    case nr::fork:
    case nr::vfork:
    case nr::clone:
    case nr::clone3:
      call = as_clone(call);
      return;
    case nr::ppoll:
      return drop_unused_mask_size(call, 3);
    case nr::epoll_pwait:
    case nr::epoll_pwait2:
      return drop_unused_mask_size(call, 4);
    case nr::rt_sigaction:
      return drop_restorer(call.args[1]);
    case nr::sigaltstack:  // SIGSTKSZ differs
      if (call.args[0].size() > kStackSize) call.args[0][kStackSize].value = 0;
      return;
    default:
      return;
  }
}

}  // namespace

bool has_rule(uint64_t number) {
  constexpr auto kChanged = std::to_array<uint64_t>(
      {nr::openat, nr::openat2, nr::open_by_handle_at, nr::pipe2, nr::fanotify_init, nr::fcntl,
       nr::newfstatat, nr::faccessat, nr::fork, nr::vfork, nr::clone, nr::clone3, nr::ppoll,
       nr::epoll_pwait, nr::epoll_pwait2, nr::rt_sigaction, nr::sigaltstack});
  return std::ranges::count(kChanged, number) != 0 || newer({number}).number != number;
}

Form canonical(Form call, abi::Isa made_on) {
  call = newer(call);
  if (made_on == abi::Isa::X86) {
    change_flags(call);
    change_library_folder(call);
  }
  drop_differences_of_libraries(call);
  return call;
}

}  // namespace mvee::translation
