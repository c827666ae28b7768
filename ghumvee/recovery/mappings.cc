#include "ghumvee/recovery/mappings.h"

#include <sys/syscall.h>

#include "ghumvee/recovery/unusable.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

using Mappings = std::vector<Mapping>;

bool is_same_backing(const Mapping& a, const Mapping& b) {
  return a.shared == b.shared && a.file == b.file &&
         (a.file.inode == 0 || a.offset - a.range.start == b.offset - b.range.start);
}

// Cuts `ours` at the borders of `theirs`, and hands over each piece with the mapping of `theirs`
// that has the same backing there, if any.
template <class Visit>
void for_each_piece(const Mappings& ours, const Mappings& theirs, Visit visit) {
  auto other = theirs.begin();
  for (const Mapping& mapping : ours) {
    for (Range piece{0, mapping.range.start}; piece.end < mapping.range.end;) {
      piece = {piece.end, mapping.range.end};
      while (other != theirs.end() && other->range.end <= piece.start) ++other;
      const bool is_covered = other != theirs.end() && other->range.start <= piece.start;
      if (other != theirs.end()) {
        piece.end = std::min(piece.end, is_covered ? other->range.end : other->range.start);
      }
      visit(mapping, piece, is_covered && is_same_backing(mapping, *other) ? &*other : nullptr);
    }
  }
}

uint64_t break_in(const Mappings& mappings, Range heap) {
  uint64_t end = heap.start;
  for (const Mapping& mapping : mappings) {
    if (mapping.name == "[heap]") end = mapping.range.end;
  }
  return end;
}

void map_again(Thread& thread, unsigned variant, const Mapping& mapping, Range piece) {
  Task& task = thread.task(variant);
  const auto protection = static_cast<uint64_t>(mapping.protection);
  if (mapping.file.inode == 0) {
    require_call(
        task, "map memory again", SYS_mmap,
        {piece.start, piece.size(), protection, replication::kFreshMapping | MAP_NORESERVE});
    return;
  }
  // The name is only looked at until it has turned out to be the same file.
  const Descriptor file(open(mapping.name.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  const bool is_same = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                       status.st_ino == mapping.file.inode;
  const int64_t fd = is_same ? lend(task, thread.process->pids[variant], file, O_RDONLY) : -1;
  if (fd < 0) throw Unusable{mapping.name + " was mapped then, and cannot be opened again"};
  const uint64_t flags = (mapping.shared ? MAP_SHARED : MAP_PRIVATE) | MAP_FIXED_NOREPLACE;
  const int64_t result =
      task.call(SYS_mmap, {piece.start, piece.size(), protection, flags, static_cast<uint64_t>(fd),
                           mapping.offset + piece.start - mapping.range.start});
  task.call(SYS_close, {static_cast<uint64_t>(fd)});
  if (result < 0) throw Unusable{mapping.name + " cannot be mapped again"};
}

}  // namespace

Mappings program_mappings(const Thread& thread, unsigned variant, const Task& task) {
  Mappings mappings = task.memory().mappings();
  std::erase_if(mappings, [&](const Mapping& mapping) {
    return mapping.range.start >= replication::kUserSpaceEnd || mapping.name.starts_with("[v") ||
           thread.space().overlaps_monitor(variant, mapping.range);
  });
  return mappings;
}

void restore_mappings(Thread& thread, unsigned variant, const Mappings& wanted) {
  Task& task = thread.task(variant);
  Mappings present = program_mappings(thread, variant, task);
  const Range heap = thread.space().block->private_memory[variant].heap;
  if (const uint64_t end = break_in(wanted, heap); end != break_in(present, heap)) {
    if (require_call(task, "move the break", SYS_brk, {end}) != end) {
      throw Unusable{"mvee cannot move the break back"};
    }
    present = program_mappings(thread, variant, task);
  }
  for_each_piece(present, wanted, [&](const Mapping&, Range piece, const Mapping* before) {
    if (before != nullptr) return;
    require_call(task, "unmap new memory", SYS_munmap, {piece.start, piece.size()});
    if (variant == 0) thread.space().unmapped(piece);
  });
  for_each_piece(wanted, present, [&](const Mapping& mapping, Range piece, const Mapping* now) {
    if (now == nullptr) return map_again(thread, variant, mapping, piece);
    if (now->protection == mapping.protection) return;
    require_call(task, "protect memory as before", SYS_mprotect,
                 {piece.start, piece.size(), static_cast<uint64_t>(mapping.protection)});
  });
}

}  // namespace mvee
