// New processes and threads.
#include <fmt/core.h>
#include <linux/sched.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/channels.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/process/parallel.h"
#include "ghumvee/process/peer.h"
#include "syscalls/abi/numbers.h"

namespace mvee {
namespace {

using replication::Item;
using syscalls::abi::kNative;

// vfork's wait is the monitor's, so that it can let go of the run token. Nothing runs untraced.
constexpr uint64_t kNeverPassedOn = CLONE_VFORK | CLONE_UNTRACED | CLONE_PTRACE;
// Namespaces, descriptors and ids concern only the leader.
constexpr uint64_t kForFollowers =
    CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS | CLONE_CLEAR_SIGHAND;

// Any of the four calls, in the terms of clone3.
std::optional<clone_args> read_request(const Thread& thread, unsigned variant) {
  const syscalls::Arguments args = thread.args(variant);
  clone_args request{};
  switch (thread.call().number) {
    case syscalls::nr::fork:
      return clone_args{.exit_signal = SIGCHLD};
    case syscalls::nr::vfork:
      return clone_args{.flags = CLONE_VM | CLONE_VFORK, .exit_signal = SIGCHLD};
    case SYS_clone:
      return clone_args{.flags = static_cast<uint32_t>(args[0]) & ~uint64_t{CSIGNAL},
                        .pidfd = args[2],
                        .child_tid = args[kNative.clone_child_tid],
                        .parent_tid = args[2],
                        .exit_signal = args[0] & CSIGNAL,
                        .stack = args[1],
                        .tls = args[kNative.clone_tls]};
    default:
      if (!thread.task(variant).memory().read(args[0], &request,
                                              std::min(args[1], sizeof request))) {
        return std::nullopt;
      }
      return request;
  }
}

// A caller that is newer than the kernel may pass a longer structure, if the rest of it is zero.
int check_unknown_members(const Thread& thread) {
  const uint64_t size = thread.args()[1];
  if (size > replication::kPageSize) return E2BIG;
  std::vector<uint8_t> rest(size - std::min(size, sizeof(clone_args)));
  if (!thread.memory(0).read(thread.args()[0] + sizeof(clone_args), rest.data(), rest.size()))
    return EFAULT;
  return std::ranges::any_of(rest, std::identity()) ? E2BIG : 0;
}

int64_t run_clone(Thread& thread, unsigned variant, clone_args request) {
  Task& task = thread.task(variant);
  request.flags &= ~kNeverPassedOn;
  if (variant != 0 || thread.run.origin != nullptr) {
    // As the monitor's children, followers have no parent that must wait for them.
    const bool is_thread = (request.flags & CLONE_THREAD) != 0;
    request.flags =
        (request.flags & kForFollowers) | (is_thread ? CLONE_FILES | CLONE_FS : CLONE_PARENT);
    request.exit_signal = request.set_tid = request.set_tid_size = 0;
  }
  if (thread.call().number != SYS_clone3) {
    syscalls::Arguments args{request.flags | request.exit_signal, request.stack,
                             request.parent_tid};
    args[kNative.clone_child_tid] = request.child_tid;
    args[kNative.clone_tls] = request.tls;
    return task.call(SYS_clone, args);
  }
  task.memory().put(task.runtime().scratch(), request);
  return task.call(SYS_clone3, {task.runtime().scratch(), sizeof request});
}

void discard(Thread& parent, unsigned variant, pid_t tid) {
  Task child(parent.tracer(), tid, parent.task(variant).runtime());
  child.wait();
  child.start_call(SYS_exit, {});
  while (!child.death()) parent.tracer().wait();
}

// Followers go first, since the leader's child could not be taken back unnoticed.
int64_t clone_variants(Thread& thread, const std::vector<clone_args>& requests,
                       std::vector<pid_t>& tids) {
  int64_t result = 0;
  for (unsigned variant = thread.size(); variant-- > 0;) {
    result = run_clone(thread, variant, requests[variant]);
    if (result < 0) {
      while (++variant < thread.size()) discard(thread, variant, tids[variant]);
      break;
    }
    tids[variant] = thread.task(variant).child();
  }
  return result;
}

std::shared_ptr<Process> make_process(Thread& parent, uint64_t flags,
                                      const std::vector<pid_t>& pids) {
  const Process& from = *parent.process;
  auto process = std::make_shared<Process>();
  process->pids = pids;
  process->path = from.path;
  process->is_first_program = from.is_first_program;
  process->dumpable = from.dumpable;
  process->local_files = from.local_files;
  process->lent = from.lent;
  process->borrows_space = (flags & CLONE_VM) != 0;
  process->space = process->borrows_space ? from.space : from.space->fork();
  inherit_channels(from, *process);
  if ((flags & CLONE_FILES) != 0) {
    from.space->block->descriptors.shared = process->space->block->descriptors.shared = 1;
  }
  const bool shares_memory =
      process->borrows_space || (!from.space->shared.empty() && !from.space->is_parallel());
  process->group =
      shares_memory ? parent.group().shared_from_this() : std::make_shared<Group>(parent.run);
  process->actions =
      (flags & CLONE_SIGHAND) != 0 ? from.actions : std::make_shared<SignalActions>(*from.actions);
  for (SignalAction& action : *process->actions) {
    if ((flags & CLONE_CLEAR_SIGHAND) != 0 && action.has_handler()) action = {};
  }
  if ((flags & CLONE_VFORK) != 0) process->suspended_parent = parent.weak_from_this();
  return process;
}

// Runs in the child's own fiber.
void prepare_child(Thread& child, const Thread& parent, const std::vector<Registers>& inherited,
                   const std::vector<clone_args>& requests) {
  for (unsigned variant = 0; variant < child.size(); ++variant) {
    Task& task = child.task(variant);
    task.wait();
    const Registers fresh = std::exchange(task.registers, inherited[variant]);
    task.registers.take_stack_of(fresh);
    if (!child.space().owns_gs && !child.run.settings.share_gs) {
      task.registers.set_ipmon_base(monitor_gs(child, variant));
    }
    task.registers.set_result(0);
  }
  child.leader().set_signal_mask(child.blocked_signals);
  if (child.own_group.group) {
    child.enter_monitor();
    attach_parallel_thread(child);
  } else if (!child.wants_own_tracer) {
    child.acquire_token();
  }
  const uint64_t flags = requests[0].flags;
  const bool has_leader = child.run.origin == nullptr;
  if ((flags & CLONE_CHILD_SETTID) != 0 && (flags & CLONE_VM) == 0) {
    // glibc stores this tid in the mutexes it owns, so every variant must hold the leader's.
    const std::optional<pid_t> tid =
        has_leader ? child.leader().memory().get<pid_t>(requests[0].child_tid) : child.visible_tid;
    if (tid) {
      child.put_all([&](unsigned variant) { return requests[variant].child_tid; }, *tid);
    }
  }
  if (has_leader && child.process->pid() == child.leader().tid()) {
    // Its parent may know it by another number, if it is in a new pid namespace.
    child.visible_tid = static_cast<pid_t>(child.leader().call(SYS_gettid));
  }
  child.run.observer.thread_started(child, &parent);
}

Thread& start_child(Thread& parent, replication::Seat seat, const std::vector<pid_t>& tids,
                    pid_t visible_tid, const std::vector<clone_args>& requests) {
  const uint64_t flags = requests[0].flags;
  const bool is_thread = (flags & CLONE_THREAD) != 0;
  const auto child = std::make_shared<Thread>(
      parent.run, is_thread ? parent.process : make_process(parent, flags, tids), seat,
      parent.station(), tids);
  child->visible_tid = visible_tid;
  child->blocked_signals = parent.blocked_signals;
  child->own_filter = parent.own_filter;
  child->pinning = parent.pinning;
  if (is_thread && parent.own_group.group) child->own_group = take_own_group(parent);
  child->wants_own_tracer = !is_thread && &child->group() != &parent.group();
  std::vector<Registers> inherited;
  for (unsigned variant = 0; variant < parent.size(); ++variant) {
    inherited.push_back(parent.task(variant).registers);
    if ((flags & CLONE_CHILD_CLEARTID) != 0)
      child->clear_tid[variant] = requests[variant].child_tid;
  }
  if (!is_thread) {
    parent.run.process_started(tids[0]);
    ++parent.process->forks;
  }
  child->process->threads.insert(child.get());
  child->group().join(*child);
  parent.run.serve(child, [creator = parent.shared_from_this(), inherited, requests](Thread& self) {
    prepare_child(self, *creator, inherited, requests);
  });
  return *child;
}

void copy_ids(Thread& thread, pid_t tid, int pidfd, const std::vector<clone_args>& requests) {
  const uint64_t flags = requests[0].flags;
  if ((flags & CLONE_PARENT_SETTID) != 0) {
    thread.put_all([&](unsigned variant) { return requests[variant].parent_tid; }, tid);
  }
  if ((flags & CLONE_CHILD_SETTID) != 0 && (flags & CLONE_VM) != 0) {
    thread.put_all([&](unsigned variant) { return requests[variant].child_tid; }, tid);
  }
  if ((flags & CLONE_PIDFD) != 0) {
    thread.put_all([&](unsigned variant) { return requests[variant].pidfd; }, pidfd);
  }
}

}  // namespace

void add_clone_details(const Thread& thread, unsigned variant, Record& record) {
  const std::optional<clone_args> request = read_request(thread, variant);
  if (!request) return;
  const bool in_registers = thread.call().number == SYS_clone;
  const auto add = [&](uint64_t flags, uint8_t argument, uint64_t address) {
    if (flags == 0 || (request->flags & flags) != 0) {
      record.add(Item::Kind::Address, in_registers ? argument : 0, address);
    }
  };
  add(0, 1, request->stack);
  add(CLONE_PARENT_SETTID, 2, request->parent_tid);
  add(CLONE_PIDFD, 2, request->pidfd);
  add(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID, kNative.clone_child_tid, request->child_tid);
  add(CLONE_SETTLS, kNative.clone_tls, request->tls);
  record.add(Item::Kind::Value, 0, (request->flags & CLONE_INTO_CGROUP) != 0 ? request->cgroup : 0);
  record.add(Item::Kind::Value, 0, request->set_tid_size);
}

Thread& repeat_clone(Thread& thread, replication::Seat seat, pid_t tid, pid_t own_tid, int pidfd) {
  const std::vector<clone_args> requests{read_request(thread, 0).value_or(clone_args{})};
  if (const int64_t result = run_clone(thread, 0, requests[0]); result < 0) {
    throw Failure(fmt::format("cannot start another task of {}: {}", thread.process->path,
                              error_text(static_cast<int>(-result))));
  }
  copy_ids(thread, tid, pidfd, requests);
  return start_child(thread, seat, {thread.leader().child()}, own_tid, requests);
}

void handle_clone(Thread& thread) {
  if (thread.call().number == SYS_clone3) {
    if (thread.args()[1] < CLONE_ARGS_SIZE_VER0) return thread.set_result(-EINVAL);
    if (const int error = check_unknown_members(thread)) return thread.set_result(-error);
  }
  std::vector<clone_args> requests;
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    const std::optional<clone_args> request = read_request(thread, variant);
    if (!request) return thread.set_result(-EFAULT);
    requests.push_back(*request);
  }
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    add_clone_details(thread, variant, thread.arrivals[variant].record);
  }
  thread.compare_records();
  const uint64_t flags = requests[0].flags;
  if (requests[0].set_tid_size != 0) return refuse(thread, EPERM);

  if ((flags & CLONE_THREAD) != 0) try_parallel_threads(thread);
  if ((flags & CLONE_VM) == 0) settle_siblings(thread);
  const replication::Seat seat = thread.run.take_seat();
  if (seat == replication::kNobody) return thread.set_result(-EAGAIN);
  std::vector<pid_t> tids(thread.size());
  const int64_t result = clone_variants(thread, requests, tids);
  thread.set_result(result);
  if (result < 0) return thread.run.free_seat(seat);
  const int pidfd = (flags & CLONE_PIDFD) == 0
                        ? -1
                        : thread.leader().memory().get<int>(requests[0].pidfd).value_or(-1);
  copy_ids(thread, static_cast<pid_t>(result), pidfd, requests);

  thread.awaits_child = (flags & CLONE_VFORK) != 0 && (flags & CLONE_THREAD) == 0;
  Thread& child = start_child(thread, seat, tids, static_cast<pid_t>(result), requests);
  if (Nodes* nodes = thread.run.nodes) nodes->cloned(thread, child, pidfd);
  if (!thread.awaits_child) return;
  thread.release_token();
  while (thread.awaits_child) thread.wait();
  thread.acquire_token();
}

void release_vfork_parent(Process& process) {
  if (const std::shared_ptr<Thread> parent = std::exchange(process.suspended_parent, {}).lock()) {
    parent->awaits_child = false;
    parent->wake();
  }
}

}  // namespace mvee
