// Mappings that are compared: they lie at the same place in every variant's slice.
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/held_stores.h"
#include "ghumvee/handlers/mapped_code.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/handlers/proc_files.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/room.h"
#include "ghumvee/tracee/lending.h"
#include "replication/results.h"

namespace mvee {
namespace {

using replication::align_up;
using replication::is_error;
using replication::kAnyFixed;

Range range_of(uint64_t address, uint64_t length) {
  const uint64_t room = UINT64_MAX - address;
  return {address, address + std::min(length > room / 2 ? room : align_up(length), room)};
}

void release(AddressSpace& space, Range range) {
  space.unmapped(range);
  space.code_room.release(range.start, range.size());
  space.mapped_room.release(range.start, range.size());
}

// ld.so maps a library read-only or reserves room for it first, and makes parts executable later.
Room room_for(Thread& thread, uint64_t protection, uint64_t flags) {
  AddressSpace& space = thread.space();
  const bool by_loader = space.interpreter.contains(thread.leader().registers.pc());
  const bool is_code = (protection & PROT_EXEC) != 0 || (flags & MAP_DENYWRITE) != 0 ||
                       (by_loader && protection == PROT_NONE);
  return {thread, is_code, (flags & (MAP_ANONYMOUS | MAP_STACK)) == MAP_ANONYMOUS};
}

int64_t map_leader(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if ((args[3] & (kAnyFixed | syscalls::abi::kNative.map_low)) != 0)
    return thread.leader().call(SYS_mmap, args);
  const auto map_at = [&](uint64_t address) {
    syscalls::Arguments placed = args;
    placed[0] = address;
    placed[3] |= MAP_FIXED_NOREPLACE;
    // MAP_SHARED_VALIDATE does not know that flag, so the room is claimed first.
    if ((args[3] & MAP_TYPE) != MAP_SHARED_VALIDATE) return thread.leader().call(SYS_mmap, placed);
    int64_t result = thread.leader().call(
        SYS_mmap,
        {address, args[1], PROT_NONE, replication::kPrivateMapping | MAP_FIXED_NOREPLACE});
    if (result < 0) return result;
    placed[3] = args[3] | MAP_FIXED;
    result = thread.leader().call(SYS_mmap, placed);
    if (result < 0) thread.leader().call(SYS_munmap, {address, args[1]});
    return result;
  };
  const Room room = room_for(thread, args[2], args[3]);
  if (room.accepts_hint(args[0], args[1])) {
    if (const int64_t hinted = map_at(replication::align_down(args[0])); hinted >= 0) return hinted;
  }
  return room.place(args[1], replication::alignment_for(args[1], args[0]), map_at);
}

// Reports memory that the layout does not keep apart after all.
void check_disjoint(Thread& thread, const PerVariant& addresses, uint64_t protection) {
  const loader::Layout layout = thread.run.settings.layout;
  const bool is_apart = thread.size() > 1
                            ? addresses[0] != addresses[1]
                            : thread.run.settings.variants == 1 ||
                                  thread.run.translate(addresses[0], 1) != addresses[0];
  if (is_apart || layout == loader::Layout::Identical) {
    return;
  }
  const AddressSpace& space = thread.space();
  if (space.executable.contains(addresses[0])) return;  // reported when it was loaded
  if (moves_data(layout)) {
    thread.report_gap("fixed-address", thread.process->path,
                      "it asks for memory at a fixed address, which is the same in all variants");
  } else if ((protection & PROT_EXEC) != 0) {
    thread.report_gap("shared-code", thread.process->path,
                      "it makes memory executable that is at one address in all variants");
  }
}

PerVariant results_of(const Thread& thread) {
  PerVariant results{};
  for (unsigned v = 0; v < thread.size(); ++v) results[v] = thread.task(v).registers.result();
  return results;
}

// Keeps the file open in the followers, as the next call is likely to map it again.
int64_t lend_to_followers(Thread& thread, uint64_t fd, FileId id) {
  Process& process = *thread.process;
  if (process.lent && process.lent->id == id) return 0;
  const auto take_back = [&](const Process::Lent& lent, unsigned end) {
    for (unsigned v = 1; v < end; ++v) thread.task(v).call(SYS_close, {lent.fd[v]});
  };
  if (const auto previous = std::exchange(process.lent, std::nullopt))
    take_back(*previous, thread.size());
  const Descriptor file = reopen(thread.leader(), process.pid(), fd);
  if (!file) return -EACCES;
  Process::Lent lent{id, nullptr, read_link(descriptor_path(thread.leader(), fd))};
  for (unsigned v = 1; v < thread.size(); ++v) {
    const int64_t number = lend(thread.task(v), process.pids[v], file, O_RDONLY);
    if (number < 0) {
      take_back(lent, v);
      return -ENOMEM;
    }
    lent.fd[v] = number;
  }
  process.lent = std::move(lent);
  return 0;
}

// Even a read-only mapping may be made writable later, and is then too late to shadow. Only a large
// one is left direct, since a shadow is a copy.
bool needs_shadow(const Thread& thread, const struct stat& status) {
  constexpr uint64_t kLargest = 64 << 20;
  const auto [hint, length, protection, flags, fd, offset] = thread.args();
  if ((flags & MAP_TYPE) == MAP_PRIVATE) return false;
  struct stat link {};
  lstat(descriptor_path(thread.leader(), fd).c_str(), &link);
  if ((link.st_mode & S_IWUSR) == 0) return false;
  return protection != PROT_READ || length <= kLargest || status.st_nlink == 0;
}

void map_shadowed_file(Thread& thread, const struct stat& status) {
  const syscalls::Arguments args = thread.args();
  const std::string name = read_link(descriptor_path(thread.leader(), args[4]));
  const bool writes = (args[3] & MAP_TYPE) != MAP_PRIVATE && (args[2] & PROT_WRITE) != 0;
  if (writes && thread.run.settings.deny_shared_memory) return refuse(thread, EACCES);
  const std::shared_ptr<SharedObject> object = share(thread, FileId::of(status), [&] {
    auto made = std::make_shared<SharedObject>(
        FileId::of(status), name, reopen(thread.leader(), thread.process->pid(), args[4]),
        thread.size() - 1);
    try_to_hold(thread, *made, args[4], status);
    return made;
  });
  if (!object) return refuse(thread, ENOMEM);
  if (writes && !object->held) allow_shared_writes(thread, name, status.st_nlink != 0);
  watch_writes(thread, object->id);
  const int64_t address = map_leader(thread);
  if (is_error(address)) return thread.set_result(address);
  object->follow_size();
  object->fill(range_of(args[5], args[1]));
  if (object->held) give_leader_its_shadow(thread, *object, address);
  if (map_shadows(thread, address, args, object)) {
    check_disjoint(thread, results_of(thread), args[2]);
  }
}

// IP-MON can map the file by itself from now on.
void lend_for_good(Thread& thread, FileId id) {
  replication::LentFiles& lent = thread.space().block->lent_files;
  replication::LentFiles::File& slot = lent.files[replication::LentFiles::slot_for(id.inode)];
  for (unsigned v = 1; v < thread.size(); ++v) {
    if (slot.inode != 0) thread.task(v).call(SYS_close, {slot.descriptors[v]});
    slot.descriptors[v] = thread.process->lent->fd[v];
  }
  thread.process->lent.reset();
  slot.device = id.device;
  slot.inode = id.inode;
  lent.is_used = 1;
}

void map_file_directly(Thread& thread, const struct stat& status) {
  // A file that stays lent keeps its room on the disk when it is deleted.
  constexpr off_t kLargestLentForGood = 1 << 20;
  const FileId id = FileId::of(status);
  const syscalls::Arguments args = thread.args();
  const int64_t address = map_leader(thread);
  if (is_error(address)) return thread.set_result(address);
  const int64_t error = lend_to_followers(thread, args[4], id);
  const auto file = [&](unsigned variant) {
    return error != 0 ? error : static_cast<int64_t>(thread.process->lent->fd[variant]);
  };
  if (!map_followers(thread, address, args, file) || error != 0) return;
  check_disjoint(thread, results_of(thread), args[2]);
  if (thread.uses_ipmon() && thread.run.nodes == nullptr && status.st_size <= kLargestLentForGood &&
      replication::is_plain_file_mapping(SYS_mmap, args) &&
      !thread.space().interpreter.contains(thread.leader().registers.pc())) {
    return lend_for_good(thread, id);
  }
  if (args[2] != (PROT_READ | PROT_EXEC) || (args[3] & MAP_TYPE) != MAP_PRIVATE) return;
  Process::Lent& lent = *thread.process->lent;
  if (!lent.code)
    lent.code = thread.run.code.get(reopen(thread.leader(), thread.process->pid(), args[4]));
  if (lent.code) register_code(thread, {range_of(address, args[1]), args[5], lent.code, lent.path});
}

void map_anonymous(Thread& thread) {
  syscalls::Arguments args = thread.args();
  const int64_t address = map_leader(thread);
  if (is_error(address)) return thread.set_result(address);
  args[3] |= MAP_ANONYMOUS;
  args[5] = 0;
  if (!map_followers(thread, address, args, [](unsigned) { return 0; })) return;
  check_disjoint(thread, results_of(thread), args[2]);
  const Range range = range_of(address, args[1]);
  if ((args[3] & MAP_TYPE) != MAP_PRIVATE) thread.space().shared[range.end] = {range};
}

}  // namespace

bool touches_monitor(const Thread& thread, unsigned address_argument, uint64_t length) {
  for (unsigned v = 0; v < thread.size(); ++v) {
    const Range range = range_of(thread.args(v)[address_argument], length);
    if (range.end <= replication::kUserSpaceEnd && thread.space().overlaps_monitor(v, range)) {
      return true;
    }
  }
  return false;
}

bool map_followers(Thread& thread, uint64_t address, syscalls::Arguments args,
                   const std::function<int64_t(unsigned)>& file) {
  const bool replaces = (args[3] & kAnyFixed) == MAP_FIXED;
  const bool is_fixed = (args[3] & kAnyFixed) != 0;
  const Range range = range_of(address, args[1]);
  thread.space().unmapped(range);
  thread.leader().registers.set_result(static_cast<int64_t>(address));
  if ((args[3] & MAP_TYPE) == MAP_SHARED_VALIDATE) args[3] ^= MAP_SHARED_VALIDATE ^ MAP_SHARED;
  args[3] &= ~uint64_t{MAP_SYNC | MAP_LOCKED};
  if (!replaces) args[3] |= MAP_FIXED_NOREPLACE;
  for (unsigned v = 1; v < thread.size(); ++v) {
    args[0] = is_fixed ? thread.args(v)[0] : thread.run.translate(address, v);
    int64_t result = file(v);
    args[4] = result;
    if (result >= 0) result = thread.task(v).call(SYS_mmap, args);
    thread.task(v).registers.set_result(result);
    if (!is_error(result)) continue;
    if (replaces) throw Divergence{Divergence::Cause::Results, v};
    while (v-- > 0) thread.task(v).call(SYS_munmap, {results_of(thread)[v], args[1]});
    release(thread.space(), range);
    thread.set_result(result);
    return false;
  }
  return true;
}

void handle_mmap(Thread& thread) {
  const auto [hint, length, protection, flags, fd, offset] = thread.args();
  if ((flags & MAP_FIXED) != 0 && touches_monitor(thread, 0, length)) return refuse(thread, ENOMEM);
  if ((flags & MAP_ANONYMOUS) != 0) return map_anonymous(thread);
  const std::optional<struct stat> status = descriptor_status(thread.leader(), fd);
  if (!status) return thread.set_result(-EBADF);
  if (S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 5)) return map_anonymous(thread);
  if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode) || S_ISSOCK(status->st_mode)) {
    return refuse(thread, ENODEV);
  }
  if (!S_ISREG(status->st_mode)) return thread.set_result(-ENODEV);
  if (is_hidden_object(thread, fd, *status)) return refuse(thread, EACCES);
  if (needs_shadow(thread, *status) || thread.run.shadows.find(FileId::of(*status))) {
    return map_shadowed_file(thread, *status);
  }
  map_file_directly(thread, *status);
}

void handle_munmap(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (touches_monitor(thread, 0, args[1])) return refuse(thread, EINVAL);
  run_everywhere(thread);
  if (thread.leader().registers.result() == 0) release(thread.space(), range_of(args[0], args[1]));
}

void handle_mprotect(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const Range range = range_of(args[0], args[1]);
  AddressSpace& space = thread.space();
  if (touches_monitor(thread, 0, args[1])) return refuse(thread, EACCES);
  if ((args[2] & PROT_WRITE) != 0) {
    for (auto next = space.shared.upper_bound(range.start);
         next != space.shared.end() && next->second.range.overlaps(range); ++next) {
      const std::shared_ptr<SharedObject>& object = next->second.object;
      if (object && (!object->held || thread.run.settings.deny_shared_memory) &&
          !allow_shared_writes(thread, object->name, !object->name.ends_with("(deleted)"))) {
        return refuse(thread, EACCES);
      }
    }
    // Code that the program may change must be its own again.
    restore_sites(thread, range);
    for (auto next = space.code.upper_bound(range.start);
         next != space.code.end() && next->second.range.overlaps(range); ++next) {
      next->second.was_writable = true;
    }
  }
  // Followers go first: one that maps a file directly has it read-only, and then nobody may write.
  PerVariant addresses{};
  int64_t result = 0;
  for (unsigned v = thread.size(); v-- > 0 && result != -EACCES;) {
    addresses[v] = thread.args(v)[0];
    const int64_t before = result;
    result = thread.task(v).call(thread.call().number, thread.args(v));
    thread.task(v).registers.set_result(result);
    if (v + 1 < thread.size() && result != before && result != -EACCES) {
      throw Divergence{Divergence::Cause::Results, v + 1};
    }
  }
  thread.set_result(result);
  if (result == 0 && (args[2] & PROT_EXEC) != 0) check_disjoint(thread, addresses, args[2]);
}

void handle_mremap(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const auto [address, old_length, new_length, flags, target, unused] = args;
  const bool is_fixed = (flags & MREMAP_FIXED) != 0;
  if (touches_monitor(thread, 0, std::max<uint64_t>(old_length, 1)) ||
      (is_fixed && touches_monitor(thread, 4, new_length))) {
    return refuse(thread, EINVAL);
  }
  AddressSpace& space = thread.space();
  restore_sites(thread, range_of(address, old_length));
  const Room room = Room::around(thread, address);
  const int64_t result = replication::remap(
      args, room, [&](uint64_t number, const syscalls::Arguments& own) -> int64_t {
        const bool grows_in_place =
            number == SYS_mremap && (own[3] & MREMAP_FIXED) == 0 && new_length > old_length;
        if (grows_in_place && !room.suits_followers(address, new_length)) return -ENOMEM;
        return thread.leader().call(number, own);
      });
  thread.set_result(result);
  if (is_error(result)) return;
  const bool has_moved = static_cast<uint64_t>(result) != address;
  for (unsigned v = 1; v < thread.size(); ++v) {
    syscalls::Arguments own = thread.args(v);
    if (!is_fixed) {
      own[3] = has_moved ? flags | MREMAP_FIXED : 0;
      own[4] = thread.run.translate(result, v);
    }
    thread.task(v).registers.set_result(thread.task(v).call(SYS_mremap, own));
    if (is_error(thread.task(v).registers.result()))
      throw Divergence{Divergence::Cause::Results, v};
  }
  const Range before = range_of(address, old_length);
  const Range after = range_of(result, new_length);
  space.remapped(address, after);
  if (has_moved && (flags & MREMAP_DONTUNMAP) == 0) space.unmapped(before);
  if (!has_moved && after.end < before.end) release(space, {after.end, before.end});
}

void handle_madvise(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (touches_monitor(thread, 0, args[1])) return refuse(thread, EINVAL);
  // Advice may work in one variant and find no room in another; the program cannot tell.
  const int64_t result = run_in_leader(thread, false);
  if (args[2] == MADV_HWPOISON) return;
  for (unsigned v = 1; v < thread.size() && (result == 0 || result == -ENOMEM); ++v) {
    thread.task(v).call(SYS_madvise, thread.args(v));
  }
}

}  // namespace mvee
