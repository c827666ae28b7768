#include "ghumvee/debug/tolerance.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include "ghumvee/base/parse_number.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

std::optional<FileId> id_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId::of(status);
}

using Guard = replication::DescriptorKinds::Guard;

// A file into which a program writes pointers, or leftovers of them, by design. docs/limits.md
// lists them.
struct KnownFile {
  const char* program;
  const char* file;
  const char* name;
  const char* reason;
};

constexpr KnownFile kKnownFiles[] = {
    {"*/postgres", "*/pg_internal.init.[0-9]*", "pg_internal.init",
     "PostgreSQL saves this cache with its pointers, so the leader's bytes go there uncompared"},
    {"*/postgres", "*/pg_wal/0*", "pg_wal",
     "PostgreSQL's log records have uninitialised padding, so the leader's bytes go there "
     "uncompared"},
    {"*/postgres", "*/pgsql_tmp/pgsql_tmp*", "pgsql_tmp",
     "PostgreSQL's temporary files have uninitialised parts, so the leader's bytes go there "
     "uncompared"},
};

bool matches(const char* pattern, const std::string& path) {
  return fnmatch(pattern, path.c_str(), 0) == 0;
}

bool is_known_file(const Thread& thread, uint32_t fd) {
  return std::ranges::any_of(kKnownFiles, [&](const KnownFile& known) {
    if (!matches(known.program, thread.process->path) ||
        !matches(known.file, read_link(descriptor_path(thread.leader(), fd)))) {
      return false;
    }
    thread.report_gap("tolerated", known.name, known.reason);
    return true;
  });
}

}  // namespace

Tolerance::Tolerance(const std::vector<std::string>& targets) {
  for (const std::string& target : targets) {
    if (const auto number = parse_number<uint32_t>(target)) {
      numbers_.insert(*number);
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
  if (numbers_.contains(fd) || is_known_file(thread, fd)) return true;
  if (paths_.empty()) return false;
  const auto file = id_of(descriptor_path(thread.leader(), fd));
  return file && std::ranges::any_of(paths_, [&](const auto& path) { return id_of(path) == file; });
}

Guard Tolerance::guard(const Process& process) const {
  const auto is_no_file = [](const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  };
  const auto is_its = [&](const KnownFile& known) { return matches(known.program, process.path); };
  if (!numbers_.empty() || std::ranges::any_of(paths_, is_no_file)) return Guard::All;
  return !paths_.empty() || std::ranges::any_of(kKnownFiles, is_its) ? Guard::Files : Guard::None;
}

unsigned Tolerance::arguments(const Thread& thread) const {
  constexpr unsigned kData = 1U << 1;
  replication::DescriptorKinds& descriptors = thread.space().block->descriptors;
  // Nothing of this call is exempt, but the mapping's stores are not held back.
  constexpr unsigned kFile = 4;
  if (thread.arrivals[0].number == SYS_mmap && (!numbers_.empty() || !paths_.empty())) {
    return covers(thread, thread.args()[kFile]) ? 1U << kFile : 0;
  }
  if (descriptors.guard == Guard::None || !replication::is_plain_write(thread.arrivals[0].number)) {
    return 0;
  }
  const auto fd = static_cast<uint32_t>(thread.args()[0]);
  const bool is_covered = covers(thread, fd);
  if (!thread.process->borrows_space && descriptor_status(thread.leader(), fd)) {
    using replication::DescriptorKinds;
    descriptors.mark(fd, is_covered ? DescriptorKinds::kTolerated : DescriptorKinds::kCompared,
                     true);
  }
  return is_covered ? kData : 0;
}

}  // namespace mvee
