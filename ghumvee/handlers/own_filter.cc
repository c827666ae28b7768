// The program's own seccomp filters.
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/screening.h"
#include "ghumvee/process/signals.h"
#include "replication/bpf.h"

namespace mvee {
namespace {

using replication::allows;
using syscalls::abi::kNative;

constexpr size_t kLongestChain = 32768;  // instructions, with four more for each filter

uint32_t kind_of(uint32_t action) { return action & SECCOMP_RET_ACTION_FULL; }

replication::Verdict judge(const OwnFilter* newest, const seccomp_data& call) {
  replication::Verdict strictest;
  for (const OwnFilter* filter = newest; filter != nullptr; filter = filter->previous.get()) {
    const replication::Verdict verdict = replication::evaluate(filter->program, call);
    strictest.by_number_alone &= verdict.by_number_alone;
    if (static_cast<int32_t>(kind_of(verdict.action)) <
        static_cast<int32_t>(kind_of(strictest.action))) {
      strictest.action = verdict.action;
    }
  }
  return strictest;
}

uint32_t judge_call(const Thread& thread, unsigned variant) {
  const Registers& registers = thread.task(variant).registers;
  if (thread.task(variant).runtime().vdso_sites().contains(registers.pc()) &&
      !replication::leaves_vdso(registers.call_number(), registers.arguments()[0])) {
    return SECCOMP_RET_ALLOW;
  }
  // The program's filter cannot know of the calls by which mvee's heap gets its memory.
  if (thread.space().is_heap_code(variant, registers.pc()) &&
      is_private_call(registers.call_number(), registers.arguments(),
                      thread.space().block->private_memory[variant])) {
    return SECCOMP_RET_ALLOW;
  }
  seccomp_data call{static_cast<int>(registers.call_number()), kNative.audit_arch, registers.pc()};
  std::ranges::copy(registers.arguments(), std::begin(call.args));
  return judge(thread.own_filter.get(), call).action;
}

bool descends_from(const OwnFilter* filter, const OwnFilter* ancestor) {
  while (filter != nullptr && filter != ancestor) filter = filter->previous.get();
  return filter == ancestor;
}

int64_t install(Thread& thread, std::vector<sock_filter> program, uint64_t flags, bool is_strict) {
  const auto filter = std::make_shared<OwnFilter>(OwnFilter{std::move(program), thread.own_filter});
  filter->is_strict = is_strict;
  filter->total = filter->program.size() + (filter->previous ? filter->previous->total + 4 : 0);
  if (filter->total > kLongestChain) return -ENOMEM;
  for (unsigned number = 0; number < replication::kReadTsc; ++number) {
    const auto verdict = judge(filter.get(), {static_cast<int>(number), kNative.audit_arch});
    if (!verdict.by_number_alone || !allows(verdict.action)) {
      filter->judged[number / 64] |= uint64_t{1} << number % 64;
    }
  }
  std::vector<Thread*> targets{&thread};
  if ((flags & SECCOMP_FILTER_FLAG_TSYNC) != 0) {
    targets.assign(thread.process->threads.begin(), thread.process->threads.end());
  }
  for (const Thread* target : targets) {
    if (target->has_exited || descends_from(thread.own_filter.get(), target->own_filter.get()))
      continue;
    return (flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH) != 0 ? -ESRCH : target->visible_tid;
  }
  for (Thread* target : targets) {
    target->own_filter = filter;
    share_screening(*target);
  }
  return 0;
}

int64_t install_strict(Thread& thread) {
  if (thread.own_filter) return -EINVAL;
  std::vector<sock_filter> program{BPF_STMT(BPF_LD | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t number : {SYS_read, SYS_write, SYS_exit, SYS_rt_sigreturn}) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1));
    program.push_back(BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW));
  }
  program.push_back(BPF_STMT(BPF_RET, SECCOMP_RET_KILL_THREAD));
  return install(thread, std::move(program), 0, true);
}

int64_t install_from(Thread& thread, uint64_t address, uint64_t flags) {
  constexpr uint64_t kKnownFlags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG |
                                   SECCOMP_FILTER_FLAG_SPEC_ALLOW | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
  if ((flags & ~kKnownFlags) != 0) return -EINVAL;
  const Memory memory = thread.leader().memory();
  const std::optional<sock_fprog> header = memory.get<sock_fprog>(address);
  if (!header) return -EFAULT;
  if (header->len == 0 || header->len > BPF_MAXINSNS || header->filter == nullptr) return -EINVAL;
  std::vector<sock_filter> program(header->len);
  if (!memory.read(reinterpret_cast<uint64_t>(header->filter), program.data(),
                   program.size() * sizeof(sock_filter))) {
    return -EFAULT;
  }
  return replication::is_valid_filter(program) ? install(thread, std::move(program), flags, false)
                                               : -EINVAL;
}

[[noreturn]] void die_of(Thread& thread, const siginfo_t& signal) {
  Task& leader = thread.leader();
  thread.process->state = Process::State::Ending;
  leader.memory().put(leader.runtime().scratch(), SignalAction{});
  leader.call(SYS_rt_sigaction, {SIGSYS, leader.runtime().scratch(), 0, sizeof(uint64_t)});
  leader.set_signal_mask(~signal_bit(SIGSYS));
  for (;;) leader.suffer(signal);
}

}  // namespace

bool own_filter_allows(const Thread& thread, unsigned variant) {
  return !thread.own_filter || allows(judge_call(thread, variant));
}

bool apply_own_filter(Thread& thread) {
  if (own_filter_allows(thread, 0)) return false;
  const uint32_t action = judge_call(thread, 0);
  siginfo_t signal{};
  signal.si_signo = thread.own_filter->is_strict ? SIGKILL : SIGSYS;
  signal.si_code = kBySeccomp;
  signal.si_errno = static_cast<int>(action & SECCOMP_RET_DATA);
  signal.si_call_addr = reinterpret_cast<void*>(thread.leader().registers.pc());
  signal.si_syscall = static_cast<int>(thread.arrivals[0].number);
  signal.si_arch = kNative.audit_arch;
  switch (kind_of(action)) {
    case SECCOMP_RET_ERRNO:
      thread.set_result(-std::min(signal.si_errno, 4095));
      for (const auto& task : thread.tasks) task->registers.leave_call();
      return true;
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_USER_NOTIF:
      thread.set_result(-ENOSYS);
      return true;
    case SECCOMP_RET_TRAP:
      if (!(*thread.process->actions)[SIGSYS].has_handler() ||
          (thread.blocked_signals & signal_bit(SIGSYS)) != 0) {
        break;
      }
      thread.set_result(signal.si_syscall);
      thread.leader().held_signals().push_front(signal);
      return true;
    case SECCOMP_RET_KILL_THREAD:
      if (has_live_siblings(thread)) exit_thread(thread, SYS_exit, 0);
      break;
    default:
      break;
  }
  die_of(thread, signal);
}

void handle_seccomp(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const auto flags = static_cast<uint32_t>(args[1]);
  switch (static_cast<uint32_t>(args[0])) {
    case SECCOMP_SET_MODE_STRICT:
      return thread.set_result(flags != 0 || args[2] != 0 ? -EINVAL : install_strict(thread));
    case SECCOMP_SET_MODE_FILTER:
      return thread.set_result(install_from(thread, args[2], flags));
    default:
      return thread.set_result(-EINVAL);
  }
}

void handle_seccomp_prctl(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  if (static_cast<int>(args[0]) == PR_GET_SECCOMP) {
    return thread.set_result(thread.own_filter ? SECCOMP_MODE_FILTER : SECCOMP_MODE_DISABLED);
  }
  if (args[1] == SECCOMP_MODE_STRICT) return thread.set_result(install_strict(thread));
  thread.set_result(args[1] == SECCOMP_MODE_FILTER ? install_from(thread, args[2], 0) : -EINVAL);
}

}  // namespace mvee
