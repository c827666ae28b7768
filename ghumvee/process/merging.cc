#include "ghumvee/process/merging.h"
#include "ghumvee/process/hidden_memory.h"

namespace mvee {
namespace {

// False if `group` has itself been merged into another meanwhile.
bool move_process(Thread& thread, const std::shared_ptr<Group>& group) {
  const auto remap = [&] {
    if (!thread.process->borrows_space) remap_group_block(thread, *group);
  };
  if (!group->absorb(thread, remap)) return false;
  for (const auto& [end, mapping] : thread.space().shared) {
    if (mapping.object) mapping.object->move_to(group);
  }
  return true;
}

// An errand. The thread does not have the token, so it waits for it or for a call, in either
// monitor. It takes a turn in the new group in order to move, and then waits as before.
void follow_group(Thread& thread) {
  Process& process = *thread.process;
  const std::shared_ptr<Group> old = process.group;
  if (old->latest() == old || process.is_moving || process.state != Process::State::Running) return;
  process.is_moving = true;
  std::vector<std::pair<Task*, Stop>> halted;
  for (const auto& task : thread.tasks) {
    if (!task->is_stopped()) halted.emplace_back(task.get(), task->halt());
  }
  const bool was_waiting = old->block->token.is_waiting(thread.seat);
  const uint32_t was_in_monitor = old->block->seat(thread.seat).in_monitor;
  while (!move_process(thread, old->latest())) {
  }
  process.is_moving = false;

  Group& group = thread.group();
  group.block->seat(thread.seat).in_monitor = was_in_monitor;
  group.release(thread.seat);
  if (was_waiting && !group.block->token.request(thread.seat)) group.answer_doorbell(thread);
  for (const auto& [task, stop] : halted) task->resume_after(stop);
}

}  // namespace

void merge_into(Thread& thread, const std::shared_ptr<Group>& group) {
  const std::shared_ptr<Group> old = thread.process->group;
  move_process(thread, group);
  // The thread never gives the old token back.
  old->forward_to(group, follow_group);
}

}  // namespace mvee
