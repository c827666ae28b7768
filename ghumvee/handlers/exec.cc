// Executing a program. The leader's kernel finds and checks it, so scripts and errors are native.
// The followers then execute the very file that the leader got, and take over its start-up stack.
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "ghumvee/handlers/builds.h"
#include "ghumvee/handlers/environments.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/load.h"
#include "ghumvee/handlers/staged_calls.h"
#include "ghumvee/process/hardening.h"
#include "ghumvee/process/parallel.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/tracee/lending.h"

namespace mvee {
namespace {

void exec_follower(Thread& thread, unsigned variant, const Descriptor& file) {
  Task& task = thread.task(variant);
  const bool has_build = is_leaders_build(thread.run, file);
  const Descriptor build(
      has_build ? open(thread.run.variants[variant].build.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  const int64_t result = has_build && !build ? -errno
                                             : execute_file(task, thread.process->pids[variant],
                                                            has_build ? build : file);
  if (result != Task::kExecuted) {
    throw Failure(fmt::format("variant {} cannot execute {}: {}", variant, thread.process->path,
                              error_text(static_cast<int>(-result))));
  }
}

// The new program shares nothing, and so gets a group of its own.
void leave_old_program(Thread& thread) {
  Process& process = *thread.process;
  while (process.threads.size() > 1) thread.wait();
  if (process.borrows_space && thread.staging != 0) {
    process.space->hidden.spare_staging.push_back(thread.staging);
  }
  process.state = Process::State::Running;
  thread.leave_monitor();
  if (thread.own_group.group) process.group = std::exchange(thread.own_group, {}).group;
  thread.group().is_parallel = false;
  thread.group().vacate(process.vacated_seats);
  for (const replication::Seat seat : std::exchange(process.vacated_seats, {})) {
    thread.run.free_seat(seat);
  }
  if (thread.group().has_others()) {
    const auto old = std::exchange(process.group, std::make_shared<Group>(thread.run));
    process.group->block->shadowed = old->block->shadowed;
    old->leave(thread);
    old->vacate({thread.seat});
    process.group->join(thread);
    thread.wants_own_tracer = true;
  }
  release_vfork_parent(process);

  const uint8_t may_hold_locks =
      process.space ? process.space->block->descriptors.may_hold_locks : 0;
  process.space = std::make_shared<AddressSpace>(thread.run);
  process.space->block->descriptors.may_hold_locks = may_hold_locks;
  process.borrows_space = false;
  process.dumpable = true;
  process.local_files.clear();
  process.channels.clear();
  process.sent_pointers.clear();
  process.older_pointers.clear();
  process.lent.reset();
  process.actions = std::make_shared<SignalActions>(*process.actions);
  for (SignalAction& action : *process.actions) {
    action = {.handler = action.has_handler() ? SignalAction::kDefault : action.handler};
  }
  thread.staging = thread.seen_pause = 0;
  thread.robust_list = thread.clear_tid = {};
  for (const auto& task : thread.tasks) task->ipmon_block = 0;
}

void note_lost_privileges(Thread& thread, const Descriptor& file, const loader::StartInfo& info) {
  struct stat status {};
  struct statvfs system {};
  if (fstat(file.get(), &status) != 0) return;
  const char* what = nullptr;
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != info.get(AT_EUID)) {
    what = "its setuid bit has no effect under mvee";
  } else if ((~status.st_mode & (S_ISGID | S_IXGRP)) == 0 && status.st_gid != info.get(AT_EGID)) {
    what = "its setgid bit has no effect under mvee";
  } else if (info.get(AT_EUID) != 0 &&
             fgetxattr(file.get(), "security.capability", nullptr, 0) > 0) {
    what = "its file capabilities have no effect under mvee";
  }
  if (what == nullptr || (fstatvfs(file.get(), &system) == 0 && (system.f_flag & ST_NOSUID) != 0)) {
    return;
  }
  thread.run.observer.gap({"setuid", thread.process->path, what}, true);
}

}  // namespace

int64_t execute_file(Task& task, pid_t process, const Descriptor& file) {
  const int64_t fd = lend(task, process, file, O_RDONLY);
  if (fd < 0) return fd;
  // An empty path, which is also the only argument, and an empty environment.
  const uint64_t scratch = task.runtime().scratch();
  task.memory().put(scratch, std::array<uint64_t, 2>{scratch + 8, 0});
  return task.call(SYS_execveat,
                   {static_cast<uint64_t>(fd), scratch + 8, scratch, scratch + 8, AT_EMPTY_PATH});
}

void start_program(Thread& thread, const std::function<void(const Descriptor&)>& exec_followers) {
  Process& process = *thread.process;
  const auto refuse_program = [&](const std::string& reason) {
    return Failure(fmt::format("cannot run {}: {}", process.path, reason), kExitCannotExecute);
  };
  const std::string link = fmt::format("/proc/{}/exe", process.pid());
  const Descriptor file(open(link.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw refuse_program("it is not readable, so its memory cannot be monitored");
  process.path = read_link(link);
  if (!thread.leader().registers.is_64_bit()) throw refuse_program("it is a 32-bit program");
  const std::shared_ptr<const Code> code = thread.run.code.get(file);
  if (!code)
    throw refuse_program(
        fmt::format("it is not a 64-bit {} ELF program", syscalls::abi::kNative.name));
  const Settings& settings = thread.run.settings;
  if (!is_movable(*code) && settings.require_pie) {
    throw refuse_program("it is not position-independent, and --require-pie is set");
  }

  exec_followers(file);
  if (Nodes* nodes = thread.run.nodes) nodes->executed(thread, file);
  leave_old_program(thread);
  find_hardening(thread);
  choose_thread_mode(thread, *code);
  const loader::StartInfo info = load_program(thread, code, is_leaders_build(thread.run, file));
  const bool is_shared =
      thread.space().builds.empty() ? !is_movable(*code) : builds_overlap(thread);
  if (is_shared && settings.variants > 1 && settings.layout != loader::Layout::Identical) {
    thread.report_gap("not-pie", process.path, "its image is at one address in all variants");
  }
  note_lost_privileges(thread, file, info);
  thread.run.observer.program_loaded(thread);
  if (Nodes* nodes = thread.run.nodes) nodes->loaded(thread, info);
}

void handle_exec(Thread& thread) {
  Process& process = *thread.process;
  const uint64_t path = thread.args()[thread.call().number == SYS_execve ? 0 : 1];
  std::string name(std::max<int64_t>(thread.leader().memory().string_length(path, PATH_MAX), 0), 0);
  thread.leader().memory().read(path, name.data(), name.size());

  const auto run = [&](const syscalls::Arguments& args) {
    process.environments = passed_environments(thread, args);
    process.state = Process::State::Executing;
    process.executing = &thread;
    const int64_t result = thread.leader().call(thread.call().number, args);
    if (result != Task::kExecuted) process.state = Process::State::Running;
    return result;
  };
  const int64_t result = thread.space().is_parallel() ? run_on_copies(thread, run).value_or(-ENOMEM)
                                                      : run(thread.args());
  if (result != Task::kExecuted) return thread.set_result(result);
  process.path = name;
  process.is_first_program = false;
  start_program(thread, [&](const Descriptor& file) {
    if (thread.group().has_other_processes()) {
      for (Thread* member : process.threads) abandon_robust_mutexes(*member, 1);
    }
    for (unsigned variant = 1; variant < thread.size(); ++variant)
      exec_follower(thread, variant, file);
  });
}

}  // namespace mvee
