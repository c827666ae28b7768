#include "ghumvee/remote/starts.h"

#include <elf.h>
#include <fmt/core.h>

namespace mvee::remote {
namespace {

// These describe the variant's own images or processor.
constexpr auto kOwnEntries =
    std::to_array<uint64_t>({AT_PHDR, AT_ENTRY, AT_BASE, AT_SYSINFO_EHDR, AT_HWCAP2});
// And these the world, which is all that another build shares with the leader.
constexpr auto kWorldEntries = std::to_array<uint64_t>(
    {AT_UID, AT_EUID, AT_GID, AT_EGID, AT_SECURE, AT_CLKTCK, AT_RANDOM, AT_EXECFN});

bool is_among(std::span<const uint64_t> types, uint64_t type) {
  return std::ranges::count(types, type) != 0;
}

std::array<uint64_t*, Image::kPlaces> words_of(loader::Places& places) {
  static_assert(sizeof places == Image::kPlaces * sizeof(uint64_t));
  return {&places.executable,
          &places.stack_top,
          &places.stack_padding,
          &places.code.start,
          &places.code.end,
          &places.mapped.start,
          &places.mapped.end,
          &places.heap.start,
          &places.heap.end,
          &places.private_mappings.start,
          &places.private_mappings.end};
}

}  // namespace

std::optional<std::pair<std::string, Descriptor>> find_interpreter(const Thread& thread,
                                                                   const Descriptor& program) {
  struct stat executable {};
  fstat(program.get(), &executable);
  for (const Mapping& mapping : thread.leader().memory().mappings()) {
    if (!mapping.range.contains(thread.leader().registers.pc())) continue;
    if (mapping.file.inode == executable.st_ino) break;
    Descriptor file(open(mapping.name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (fstat(file.get(), &status) == 0 && status.st_ino == mapping.file.inode) {
      return std::pair(mapping.name, std::move(file));
    }
    throw Failure(fmt::format("cannot read {}, which a remote follower needs", mapping.name));
  }
  return std::nullopt;
}

Start describe_start(const Thread& thread, unsigned variant, uint64_t process,
                     const Execution& execution) {
  const Variant& leader = thread.run.variants[0];
  const Variant& own = thread.run.variants[variant];
  Start start{.leader = {leader.map.code, leader.map.data},
              .own = {own.map.code, own.map.data},
              .runtime = own.map.offset_of(own.runtime.base),
              .seat = thread.seat,
              .process = process,
              .tid = static_cast<uint32_t>(thread.visible_tid),
              .execution = execution};
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((*thread.process->actions)[signal].handler != SignalAction::kIgnore) continue;
    start.ignored_signals |= signal_bit(signal);
  }
  for (const auto resource : kSharedLimits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    start.limits.push_back(limit.rlim_cur);
  }
  return start;
}

Image describe_image(const loader::StartInfo& info, loader::Places places) {
  Image image{info.arguments, info.environment};
  for (const auto& [type, value] : info.auxiliary) {
    if (const auto pointee = info.pointees.find(type); pointee != info.pointees.end()) {
      image.auxiliary.push_back({type, 0, pointee->second});
    } else {
      image.auxiliary.push_back({type, is_among(kOwnEntries, type) ? 0 : value});
    }
  }
  for (const uint64_t* word : words_of(places)) image.places.push_back(*word);
  return image;
}

loader::Places places_of(const Image& image) {
  loader::Places places;
  auto next = image.places.begin();
  for (uint64_t* word : words_of(places)) *word = *next++;
  return places;
}

void adopt_image(const Image& image, bool is_twin, loader::StartInfo& info) {
  const loader::StartInfo own = info;
  info.arguments = image.arguments;
  info.environment = image.environment;
  // The vector of a twin has the leader's length, or its stack would lie elsewhere.
  if (is_twin) {
    info.auxiliary.clear();
    info.pointees.clear();
  }
  for (const auto& [type, value, pointee] : image.auxiliary) {
    if (is_twin) {
      info.auxiliary.push_back({type, is_among(kOwnEntries, type) ? own.get(type) : value});
    } else if (is_among(kWorldEntries, type)) {
      info.set(type, value);
    } else {
      continue;
    }
    if (pointee) info.pointees[type] = *pointee;
  }
}

void adopt_limit(pid_t pid, uint64_t resource, uint64_t value) {
  const auto shared = std::ranges::find(kSharedLimits, static_cast<uint32_t>(resource));
  rlimit limit{};
  if (shared == kSharedLimits.end() || prlimit(pid, *shared, nullptr, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(value, limit.rlim_max);
  prlimit(pid, *shared, &limit, nullptr);
}

}  // namespace mvee::remote
