#include "ghumvee/debug/tolerance.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <charconv>

namespace mvee {
namespace {

std::optional<FileId> id_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId::of(status);
}

}  // namespace

Tolerance::Tolerance(const std::vector<std::string>& targets) {
  for (const std::string& target : targets) {
    uint32_t number = 0;
    const char* end = target.data() + target.size();
    const auto [stop, error] = std::from_chars(target.data(), end, number);
    if (error == std::errc() && stop == end) {
      numbers_.insert(number);
    } else {
      paths_.insert(target);
    }
  }
}

std::vector<Gap> Tolerance::gaps() const {
  constexpr const char* kMessage = "the leader's bytes go there uncompared";
  std::vector<Gap> gaps;
  gaps.reserve(numbers_.size() + paths_.size());
  for (const uint32_t fd : numbers_) {
    gaps.push_back({"tolerated", fmt::format("descriptor {}", fd), kMessage});
  }
  for (const std::string& path : paths_) gaps.push_back({"tolerated", path, kMessage});
  return gaps;
}

// Paths are looked up each time, since the program may create or rotate its log.
bool Tolerance::covers(const Thread& thread, uint32_t fd) const {
  if (numbers_.contains(fd)) return true;
  if (paths_.empty()) return false;
  const auto file = id_of(fmt::format("/proc/{}/fd/{}", thread.leader().tid(), fd));
  return file && std::ranges::any_of(paths_, [&](const auto& path) { return id_of(path) == file; });
}

unsigned Tolerance::arguments(const Thread& thread) const {
  // sendmsg is not among them: its one argument also holds the address and passed descriptors.
  constexpr std::array<uint64_t, 6> kWrites = {SYS_write,   SYS_writev,   SYS_pwrite64,
                                               SYS_pwritev, SYS_pwritev2, SYS_sendto};
  constexpr unsigned kData = 1U << 1;
  const bool is_write = std::ranges::count(kWrites, thread.arrivals[0].number) != 0;
  return is_write && covers(thread, static_cast<uint32_t>(thread.args()[0])) ? kData : 0;
}

}  // namespace mvee
