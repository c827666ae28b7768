// Joining those who share an object, and System V segments.
#include <fmt/core.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/process/merging.h"
#include "ghumvee/process/room.h"
#include "ghumvee/tracee/lending.h"
#include "replication/results.h"

namespace mvee {
namespace {

constexpr dev_t kSegments = ~dev_t{0};

// Two threads that each waited for the other's token would wait for ever.
class JoiningTurn {
 public:
  explicit JoiningTurn(Thread& thread) : taken_(thread.run.shadows.joining) {
    while (taken_.exchange(true)) {
      thread.release_token();
      thread.wait(Clock::now() + std::chrono::microseconds(500));
      thread.acquire_token();
    }
  }
  JoiningTurn(const JoiningTurn&) = delete;
  JoiningTurn& operator=(const JoiningTurn&) = delete;
  ~JoiningTurn() { taken_ = false; }

 private:
  std::atomic<bool>& taken_;
};

void fill_from_leader(Thread& thread, SharedObject& object, Range mapped) {
  std::array<uint8_t, 64 * 1024> chunk;
  for (uint64_t offset = 0; offset < mapped.size(); offset += chunk.size()) {
    const size_t size = thread.leader().memory().read_some(
        mapped.start + offset, chunk.data(),
        std::min<uint64_t>(chunk.size(), mapped.size() - offset));
    if (std::any_of(chunk.begin(), chunk.begin() + size, std::identity())) {
      object.store(offset, chunk.data(), size);
    }
  }
}

int64_t attach_leader(Thread& thread, uint64_t size) {
  const syscalls::Arguments args = thread.args();
  if (args[1] != 0) return thread.leader().call(SYS_shmat, args);
  if ((args[2] & SHM_REMAP) != 0) return -EINVAL;
  return Room(thread, (args[2] & SHM_EXEC) != 0)
      .place(size, replication::alignment_for(size), [&](uint64_t address) {
        const int64_t result = thread.leader().call(SYS_shmat, {args[0], address, args[2]});
        return result == -EINVAL ? -EEXIST : result;
      });
}

}  // namespace

std::shared_ptr<SharedObject> share(Thread& thread, FileId id,
                                    const std::function<std::shared_ptr<SharedObject>()>& create) {
  std::shared_ptr<SharedObject> object = thread.run.shadows.find(id);
  if (!object || !object->is_in(*thread.process->group)) {
    const JoiningTurn turn(thread);
    object = thread.run.shadows.find(id);
    std::shared_ptr<Group> group = object ? object->group() : nullptr;
    if (group) group = group->latest();
    if (!group || (!group->is_alive() && group != thread.process->group)) {
      object = create();
      object->move_to(thread.process->group);
      thread.run.shadows.add(object);
    } else if (group != thread.process->group) {
      if (thread.process->borrows_space || thread.space().is_parallel() || group->is_parallel) {
        return nullptr;
      }
      merge_into(thread, group);
    }
  }
  using replication::GroupBlock;
  thread.group().block->sharing |=
      GroupBlock::kMapsObjects | (object->held ? GroupBlock::kHoldsStores : 0U);
  return object;
}

void watch_writes(Thread& thread, FileId id) {
  const auto watch = [id](const Thread& member) {
    auto& shadowed = member.group().block->shadowed;
    shadowed[id.inode % shadowed.size()] = 1;
  };
  watch(thread);
  if (thread.space().is_parallel()) {
    for (const Thread* member : thread.process->threads) watch(*member);
  }
  for (replication::DescriptorKind& kind : thread.space().block->descriptors.kinds) {
    if (kind == replication::DescriptorKind::File) kind = replication::DescriptorKind::Unknown;
  }
}

bool allow_shared_writes(Thread& thread, const std::string& name, bool has_name) {
  if (thread.run.settings.deny_shared_memory) return false;
  // An object without a name is seen from outside only if the program hands it out.
  thread.run.observer.gap({"shared-memory", name,
                           "stores into this shared mapping can be seen before they are compared"},
                          has_name && thread.process->is_first_program);
  return true;
}

bool map_shadows(Thread& thread, uint64_t address, const syscalls::Arguments& args,
                 const std::shared_ptr<SharedObject>& object) {
  std::vector<std::pair<unsigned, int64_t>> lent;
  const bool mapped = map_followers(thread, address, args, [&](unsigned v) {
    return lent
        .emplace_back(v, lend(thread.task(v), thread.process->pids[v], object->shadow(v), O_RDWR))
        .second;
  });
  for (const auto& [v, fd] : lent) {
    if (fd >= 0) thread.task(v).call(SYS_close, {static_cast<uint64_t>(fd)});
  }
  const Range range{address, address + replication::align_up(args[1])};
  if (mapped) thread.space().shared[range.end] = {range, args[5], object};
  return mapped;
}

void handle_remap_file_pages(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (touches_monitor(thread, 0, args[1])) return refuse(thread, EINVAL);
  run_everywhere(thread);
  AddressSpace& space = thread.space();
  const Range range =
      Range{0, replication::align_down(args[1])}.shifted(replication::align_down(args[0]));
  const auto before = space.shared.upper_bound(range.start);
  if (thread.leader().registers.result() != 0 || before == space.shared.end() ||
      !before->second.range.overlaps(range)) {
    return;
  }
  const SharedMapping after{range, args[3] * replication::kPageSize, before->second.object};
  space.unmapped(range);
  if (after.object) after.object->fill(Range{0, range.size()}.shifted(after.offset));
  space.shared[range.end] = after;
}

void handle_shmat(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const auto segment = static_cast<uint32_t>(args[0]);
  const uint64_t scratch = thread.leader().runtime().scratch();
  const int64_t error = thread.leader().call(SYS_shmctl, {segment, IPC_STAT, scratch});
  const auto status = thread.leader().memory().get<shmid_ds>(scratch);
  if (error != 0 || !status) return thread.set_result(error);
  const uint64_t size = replication::align_up(status->shm_segsz);
  if (args[1] != 0 && touches_monitor(thread, 1, size)) return refuse(thread, EINVAL);
  const bool writes = (args[2] & SHM_RDONLY) == 0;
  const std::string name = fmt::format("System V segment {}", segment);
  if (writes && !allow_shared_writes(thread, name, status->shm_perm.__key != IPC_PRIVATE)) {
    return refuse(thread, EACCES);
  }

  bool is_new = false;
  const FileId id{kSegments, segment};
  const std::shared_ptr<SharedObject> object = share(thread, id, [&] {
    is_new = true;
    return std::make_shared<SharedObject>(id, name, Descriptor(), thread.size() - 1);
  });
  if (!object) return refuse(thread, ENOMEM);
  const int64_t address = attach_leader(thread, size);
  if (replication::is_error(address)) return thread.set_result(address);
  const auto start = static_cast<uint64_t>(address);
  object->resize(size);
  if (is_new && status->shm_atime != 0) fill_from_leader(thread, *object, {start, start + size});
  const uint64_t protection =
      PROT_READ | (writes ? PROT_WRITE : 0) | ((args[2] & SHM_EXEC) != 0 ? PROT_EXEC : 0);
  // The followers take the leader's address, which the kernel may have rounded.
  if ((args[2] & SHM_REMAP) != 0) {
    for (unsigned v = 1; v < thread.size(); ++v) {
      thread.task(v).call(SYS_munmap, {thread.run.translate(start, v), size});
    }
  }
  map_shadows(thread, start, {0, size, protection, MAP_SHARED}, object);
  if (args[1] != 0 && thread.size() > 1 && thread.args(1)[1] == args[1] &&
      moves_data(thread.run.settings.layout)) {
    thread.report_gap("fixed-address", name, "it is at one address in all variants");
  }
}

void handle_shmdt(Thread& thread) {
  const uint64_t address = thread.args()[0];
  if (run_in_leader(thread, false) != 0) return;
  AddressSpace& space = thread.space();
  std::vector<Range> parts;
  std::shared_ptr<SharedObject> object;
  for (auto next = space.shared.upper_bound(address); next != space.shared.end(); ++next) {
    const SharedMapping& part = next->second;
    if (!part.object || part.object->id.device != kSegments) continue;
    if (part.range.start - part.offset != address || (object && part.object != object)) continue;
    object = part.object;
    parts.push_back(part.range);
  }
  for (const Range& part : parts) {
    for (unsigned v = 1; v < thread.size(); ++v) {
      thread.task(v).call(SYS_munmap, {thread.run.translate(part.start, v), part.size()});
    }
    space.unmapped(part);
    space.mapped_room.release(part.start, part.size());
  }
}

}  // namespace mvee
