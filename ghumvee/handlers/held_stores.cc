#include "ghumvee/handlers/held_stores.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "ghumvee/base/listing.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/process/held_file.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

using namespace std::chrono_literals;

// Every exchange reads all that is mapped.
constexpr off_t kLargestHeld = 64 << 20;
// That of about a megabyte.
constexpr Clock::duration kCheapExchange = 1ms;

// Files that exist to hold locks or pointers for several processes: POSIX shared memory and
// semaphores, LMDB's lock table, and Berkeley DB's regions.
constexpr const char* kMeetingPlaces[] = {"/dev/shm/*", "*/lock.mdb", "*.mdb-lock", "*/__db.*"};

bool maps(pid_t pid, FileId id) {
  return std::ranges::any_of(Memory(pid).mappings(), [&](const Mapping& mapping) {
    // On btrfs and overlayfs the device there is not that of stat.
    struct stat status {};
    return mapping.file.inode == id.inode &&
           (mapping.file == id ||
            (stat(mapping.name.c_str(), &status) == 0 && FileId::of(status) == id));
  });
}

// The kernel grants a write lease only on the one open file of its inode.
bool is_opened_once(const Thread& thread, uint64_t fd) {
  const Descriptor file = take_copy(thread.process->pid(), fd);
  return file && fcntl(file.get(), F_GETLEASE) == F_UNLCK && fcntl(file.get(), F_GETOWN) == 0 &&
         fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0 && fcntl(file.get(), F_SETLEASE, F_UNLCK) == 0;
}

bool is_mapped_already(const Thread& thread, uint64_t fd, FileId id) {
  if (maps(thread.leader().tid(), id)) return true;
  if (is_opened_once(thread, fd)) return false;
  return std::ranges::any_of(numbered_entries("/proc"), [&](pid_t pid) { return maps(pid, id); });
}

// They own nothing, so that the number of an object's owners is that of its mappings.
std::set<SharedObject*> held_in(const AddressSpace& space, Range range = HeldFile::kWhole) {
  std::set<SharedObject*> objects;
  for (auto next = space.shared.upper_bound(range.start);
       next != space.shared.end() && next->second.range.start < range.end; ++next) {
    SharedObject* object = next->second.object.get();
    if (object != nullptr && object->held) objects.insert(object);
  }
  return objects;
}

bool is_mapped_only_in(const AddressSpace& space, Range range, const SharedObject* object) {
  long inside = 0;
  long owners = 0;
  for (const auto& [end, mapping] : space.shared) {
    if (mapping.object.get() != object) continue;
    owners = mapping.object.use_count();
    inside += range.contains(mapping.range.start, mapping.range.size()) ? 1 : 0;
  }
  return inside == owners;
}

[[noreturn]] void diverge(const SharedObject& object, const HeldFile::Disagreement& found) {
  throw Divergence{.cause = Divergence::Cause::Stores,
                   .variant = found.variant,
                   .file = object.name,
                   .file_offset = found.offset};
}

// Nobody can look up a file that has lost its name.
void demand_agreement(SharedObject& object, Range range = HeldFile::kWhole) {
  const auto found = object.held->deliver(range);
  if (found && object.held->has_name()) diverge(object, *found);
}

Range addresses_of(const syscalls::Arguments& args) {
  return {args[0], args[0] + replication::align_up(std::min(args[1], replication::kUserSpaceEnd))};
}

void before_msync(Thread& thread) {
  const Range range = addresses_of(thread.args());
  for (const auto& [end, mapping] : thread.space().shared) {
    if (!mapping.object || !mapping.object->held || !mapping.range.overlaps(range)) continue;
    const Range part{std::max(range.start, mapping.range.start), std::min(range.end, end)};
    demand_agreement(*mapping.object, part.shifted(mapping.offset - mapping.range.start));
  }
}

// While it is mapped elsewhere, a page may hold a pointer for a moment, as a robust mutex does.
void before_unmapping(Thread& thread, Range range) {
  for (SharedObject* object : held_in(thread.space(), range)) {
    if (!thread.process->borrows_space && is_mapped_only_in(thread.space(), range, object)) {
      demand_agreement(*object);
    } else {
      object->held->deliver();
    }
  }
}

void before_exit(Thread& thread) {
  before_unmapping(thread, HeldFile::kWhole);
  if (thread.process->space.use_count() > 1) return;
  // The next process to exit must know that it is the last, even if this one is not dead yet.
  for (auto& [end, mapping] : thread.space().shared) {
    if (mapping.object && mapping.object->held) mapping.object.reset();
  }
}

struct LockCall {
  bool releases = false;  // or weakens
  bool takes = false;
};

std::optional<LockCall> lock_call(const Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (thread.call().number == SYS_flock) {
    return LockCall{(args[1] & LOCK_EX) == 0, (args[1] & LOCK_UN) == 0};
  }
  if (!replication::is_record_lock(thread.call().number, args)) return std::nullopt;
  const auto type = thread.leader().memory().get<short>(args[2]);
  return LockCall{type != F_WRLCK, type != F_UNLCK};
}

std::shared_ptr<SharedObject> held_behind_descriptor(const Thread& thread) {
  const std::optional<struct stat> status = descriptor_status(thread.leader(), thread.args()[0]);
  auto object = status ? thread.run.shadows.find(FileId::of(*status)) : nullptr;
  return object && object->held ? object : nullptr;
}

void deliver_by_descriptor(Thread& thread, SharedObject& object, bool must_agree) {
  if (must_agree && object.is_in(thread.group())) return demand_agreement(object);
  object.held->deliver();
}

// `is_due` if the program's protocol may depend on it.
std::set<SharedObject*> worth_a_look(Thread& thread, bool is_due) {
  std::set<SharedObject*> objects = held_in(thread.space());
  Clock::duration total{};
  for (const SharedObject* object : objects) total += object->held->cost();
  if (objects.empty() || thread.run.patrol.can_afford(total)) return objects;
  std::erase_if(objects, [&](const SharedObject* object) {
    return !is_due || object->held->cost() > kCheapExchange;
  });
  return objects;
}

}  // namespace

void try_to_hold(Thread& thread, SharedObject& object, uint64_t fd, const struct stat& status) {
  const auto is_its_name = [&](const char* pattern) {
    return fnmatch(pattern, object.name.c_str(), 0) == 0;
  };
  if (thread.size() == 1 || thread.space().is_parallel() || status.st_nlink == 0 ||
      status.st_size > kLargestHeld || std::ranges::any_of(kMeetingPlaces, is_its_name) ||
      thread.run.observer.tolerated_arguments(thread) != 0 ||
      is_mapped_already(thread, fd, object.id)) {
    return;
  }
  Descriptor file(
      open(descriptor_path(thread.leader(), fd).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
  if (!file) return;
  object.held = std::make_unique<HeldFile>(thread.run, object, std::move(file));
  thread.run.on_process_end();  // wakes the patrol
}

void give_leader_its_shadow(Thread& thread, const SharedObject& object, uint64_t address) {
  Task& leader = thread.leader();
  syscalls::Arguments args = thread.args();
  if (!thread.process->borrows_space) {
    thread.space().block->descriptors.set(args[4], replication::DescriptorKind::Special);
  }
  // With the program's own access, so that mprotect gives no more than it would natively.
  const int access = static_cast<int>(leader.call(SYS_fcntl, {args[4], F_GETFL})) & O_ACCMODE;
  const Descriptor shadow(
      open(fmt::format("/proc/self/fd/{}", object.shadow(0).get()).c_str(), access | O_CLOEXEC));
  int64_t result = shadow ? lend(leader, thread.process->pid(), shadow, access) : -errno;
  if (result >= 0) {
    const bool is_private = (args[3] & MAP_TYPE) == MAP_PRIVATE;
    args[0] = address;
    args[3] = (args[3] & (MAP_LOCKED | MAP_POPULATE | MAP_NONBLOCK | MAP_NORESERVE)) | MAP_FIXED |
              (is_private ? MAP_PRIVATE : MAP_SHARED);
    args[4] = result;
    result = leader.call(SYS_mmap, args);
    leader.call(SYS_close, {args[4]});
  }
  if (result >= 0) return;
  throw Failure(fmt::format("cannot map a shadow of {} into {}: {}", object.name,
                            thread.process->path, error_text(static_cast<int>(-result))));
}

void deliver_stores(Thread& thread) {
  if (!thread.run.patrol.has_files()) return;
  const uint64_t number = thread.call().number;
  const std::optional<LockCall> lock = lock_call(thread);
  switch (number) {
    case SYS_msync:
      return before_msync(thread);
    case SYS_munmap:
      return before_unmapping(thread, addresses_of(thread.args()));
    case SYS_execve:
    case SYS_execveat:
      return before_unmapping(thread, HeldFile::kWhole);
    case SYS_exit:
    case SYS_exit_group:
      if (number == SYS_exit_group || !has_live_siblings(thread)) before_exit(thread);
      return;
    case SYS_sync:
    case SYS_syncfs:
      for (SharedObject* object : held_in(thread.space())) object->held->deliver();
      return;
    default:
      break;
  }
  if (lock && !lock->releases) return;
  const bool syncs =
      number == SYS_fsync || number == SYS_fdatasync || number == SYS_sync_file_range;
  if (lock || syncs || number == SYS_close) {
    if (const std::shared_ptr<SharedObject> object = held_behind_descriptor(thread)) {
      return deliver_by_descriptor(thread, *object, syncs || (lock && !lock->takes));
    }
  }
  if (!thread.call().effect) return;
  for (SharedObject* object : worth_a_look(thread, lock.has_value())) object->held->deliver();
}

void take_outside_changes(Thread& thread) {
  if (!thread.run.patrol.has_files() || thread.arrivals[0].call == nullptr) return;
  const syscalls::Call& call = thread.call();
  const syscalls::Arguments args = thread.args();
  if (call.number == SYS_msync && (args[2] & MS_SYNC) != 0) {
    for (SharedObject* object : held_in(thread.space(), addresses_of(args))) {
      if (thread.leader().registers.result() == 0) thread.set_result(object->held->write_to_disk());
    }
  }
  const std::optional<LockCall> lock = lock_call(thread);
  const std::shared_ptr<SharedObject> locked =
      lock && lock->takes ? held_behind_descriptor(thread) : nullptr;
  std::set<SharedObject*> objects;
  if (locked && locked->is_in(thread.group())) {
    objects = {locked.get()};
  } else if (lock ? lock->takes : call.may_block || !call.effect) {
    objects = worth_a_look(thread, lock.has_value());
  }
  for (SharedObject* object : held_in(thread.space())) {
    if (object->held->is_changed_outside() || objects.contains(object)) object->held->exchange();
  }
}

void deliver_before_read(Thread& thread, const std::shared_ptr<SharedObject>& object, Range range) {
  if (!object->held->deliver(range)) return;
  // Only in their group does the reader find all variants at the same point.
  if (share(thread, object->id, [&] { return std::shared_ptr(object); }) != object) return;
  if (const auto found = object->held->deliver(range)) diverge(*object, *found);
}

void deliver_last_stores(Process& process) {
  if (!process.space || process.space.use_count() > 1) return;
  for (SharedObject* object : held_in(*process.space)) object->held->deliver();
  process.space->shared.clear();
}

}  // namespace mvee
