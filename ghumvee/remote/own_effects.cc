#include "ghumvee/remote/own_effects.h"

#include <fmt/core.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <charconv>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/mapping.h"
#include "ghumvee/handlers/spans.h"
#include "ghumvee/process/signals.h"
#include "ghumvee/remote/records.h"
#include "ghumvee/remote/session.h"
#include "ghumvee/remote/starts.h"
#include "ghumvee/tracee/lending.h"
#include "replication/results.h"

namespace mvee::remote {
namespace {

using namespace std::chrono_literals;
using replication::is_error;

void require_success(int64_t result) {
  if (is_error(result)) throw Divergence{Divergence::Cause::Results, 0};
}

std::function<void()> waiting_in(Thread& thread) {
  return [&thread] { thread.wait(Clock::now() + 500us); };
}

// Their handlers touch nothing but the caller.
bool is_repeated_as_it_is(const syscalls::Call& call) {
  if (call.runs_in != syscalls::Runs::Handler) return call.runs_in == syscalls::Runs::Everywhere;
  switch (call.number) {
    // clang-format off
    case SYS_munmap: case SYS_mprotect: case SYS_pkey_mprotect: case SYS_remap_file_pages:
    case SYS_rt_sigaction: case SYS_seccomp: case SYS_prctl:
      // clang-format on
      return true;
    default:
      return call.name == std::string_view("arch_prctl");
  }
}

}  // namespace

int64_t OwnEffects::run_with(const syscalls::Arguments& args) const {
  Registers& registers = thread_.leader().registers;
  const syscalls::Arguments original = thread_.args();
  registers.set_arguments(args);
  execute(thread_);
  const int64_t result = registers.result();
  registers.set_arguments(original);
  registers.set_result(result);
  return result;
}

void OwnEffects::map(int64_t result) {
  Task& task = thread_.leader();
  syscalls::Arguments args = thread_.args();
  if ((args[3] & MAP_TYPE) == MAP_SHARED_VALIDATE) args[3] ^= MAP_SHARED_VALIDATE ^ MAP_SHARED;
  args[3] &= ~uint64_t{MAP_SYNC | MAP_LOCKED};
  if ((args[3] & replication::kAnyFixed) == 0 && session_.dialect().is_twin()) {
    args[0] = session_.dialect().own_word(result);
    args[3] |= MAP_FIXED_NOREPLACE;
  }
  const Descriptor file = std::exchange(mapped_file_, Descriptor());
  if (!file) {
    args[3] |= MAP_ANONYMOUS;  // it may be /dev/zero
    args[5] = 0;
    return require_success(run_with(args));
  }
  const int64_t fd = lend(task, thread_.process->pid(), file, O_RDONLY);
  require_success(fd);
  args[4] = fd;
  thread_.process->lent.reset();
  const int64_t own = run_with(args);
  task.call(SYS_close, {args[4]});
  require_success(own);
}

void OwnEffects::remap(int64_t result) {
  syscalls::Arguments args = thread_.args();
  if ((args[3] & MREMAP_FIXED) == 0) {
    args[4] = session_.dialect().own_word(result);
    args[3] = args[4] == args[0] ? 0 : args[3] | MREMAP_FIXED;
  }
  require_success(run_with(args));
}

void OwnEffects::note_thread_state() const {
  const uint64_t address = thread_.args()[0];
  if (thread_.call().number == SYS_set_tid_address) thread_.clear_tid[0] = address;
  if (thread_.call().number == SYS_set_robust_list) thread_.robust_list[0] = address;
}

bool OwnEffects::repeat(int64_t result) {
  const syscalls::Call& call = thread_.call();
  const syscalls::Arguments args = thread_.args();
  Task& task = thread_.leader();
  if (call.number == SYS_rt_sigreturn) {
    handle_sigreturn(thread_);
    return true;
  }
  // A call that fails may have done part of its work.
  if (call.number == SYS_madvise && (result == 0 || result == -ENOMEM) &&
      args[2] != MADV_HWPOISON && !touches_monitor(thread_, 0, args[1])) {
    task.call(SYS_madvise, args);
  }
  const bool may_have_acted = result == -ENOMEM || result == -EFAULT;
  if (is_repeated_as_it_is(call) && (!is_error(result) || may_have_acted)) {
    const int64_t own = run_with(args);
    if (!is_error(result)) require_success(own);
  }
  if (is_error(result)) return false;
  note_thread_state();
  if (call.number == SYS_setrlimit ||
      (call.number == SYS_prlimit64 && static_cast<int>(args[0]) == 0)) {
    const unsigned first = call.number == SYS_prlimit64 ? 1 : 0;
    if (const auto limit = task.memory().get<uint64_t>(args[first + 1])) {
      adopt_limit(thread_.process->pid(), args[first], *limit);
    }
  } else if (call.number == SYS_rt_sigtimedwait) {
    if (const auto signal = task.memory().get<siginfo_t>(args[1])) {
      task.memory().put(args[1], own_signal(*signal));
    }
  }
  if (call.number == SYS_mmap) map(result);
  if (call.number == SYS_mremap) remap(result);
  return call.number == SYS_mmap || call.number == SYS_mremap;
}

void OwnEffects::run_own_call() {
  const syscalls::Call& call = thread_.call();
  if (call.number == SYS_set_tid_address || call.number == SYS_set_robust_list) {
    note_thread_state();
    thread_.set_result(call.number == SYS_set_tid_address ? thread_.visible_tid : 0);
  } else if (call.runs_in == syscalls::Runs::Leader || call.number == SYS_prlimit64) {
    thread_.set_result(thread_.leader().call(call.number, thread_.args()));
  } else if (call.number == SYS_madvise) {
    const bool is_allowed = !touches_monitor(thread_, 0, thread_.args()[1]);
    thread_.set_result(is_allowed ? thread_.leader().call(SYS_madvise, thread_.args()) : -EINVAL);
  } else {
    execute(thread_);
  }
}

void OwnEffects::execute_program(const Execution& execution) {
  Guest& guest = Guest::of(thread_);
  Process& process = *thread_.process;
  guest.program = session_.program_for(execution, waiting_in(thread_));
  guest.process->rewinder.drop_all(thread_);
  if (thread_.group().has_other_processes()) {
    for (Thread* member : process.threads) abandon_robust_mutexes(*member, 0);
  }
  process.state = Process::State::Executing;
  process.executing = &thread_;
  const int64_t result = execute_file(thread_.leader(), process.pid(), guest.program.file);
  if (result != Task::kExecuted) {
    throw Failure(fmt::format("cannot execute {}: {}", execution.program.path,
                              error_text(static_cast<int>(-result))));
  }
  while (process.threads.size() > 1) thread_.wait();
  guest.inbox->consume();
  session_.leave_stream(thread_);
  guest.next_stream = execution.stream;
  guest.process->sent_pointers.clear();
  guest.process->older_pointers.clear();
  process.is_first_program = false;
  start_program(thread_, [](const Descriptor&) {});
  thread_.group().vacate({thread_.seat});
}

void OwnEffects::take(const Child& child) {
  const Guest& guest = Guest::of(thread_);
  // The thread that had the seat before may not have been buried here yet.
  while (guest.inbox->has_seat(child.seat)) thread_.wait();
  Thread& made = repeat_clone(thread_, child.seat, static_cast<pid_t>(child.tid),
                              static_cast<pid_t>(child.own_tid), static_cast<int>(child.pidfd));
  std::shared_ptr<GuestProcess> process = guest.process;
  if (made.process != thread_.process) {
    process = session_.add_process(child.process, made.process->pid());
    process->sent_pointers = guest.process->sent_pointers;
    process->older_pointers = guest.process->older_pointers;
  }
  session_.admit(made, std::move(process), child.stream);
}

void OwnEffects::take(const Mapped& mapped) {
  mapped_file_ = session_.store().obtain(mapped.file, waiting_in(thread_));
}

void OwnEffects::take(const Stored& stored) const {
  thread_.leader().memory().put(thread_.args()[stored.argument], stored.value);
}

// Addresses in a slice all have the same number of digits.
std::string OwnEffects::own_lines(std::string_view lines) const {
  std::string text(lines);
  for (size_t line = 0; line < text.size();
       line = std::min(text.find('\n', line), text.size()) + 1) {
    const char* end = text.data() + text.size();
    uint64_t start = 0;
    const char* rest = std::from_chars(&text[line], end, start, 16).ptr;
    const uint64_t shift = session_.dialect().own_word(start) - start;
    if (shift == 0 || rest == end || (*rest != '-' && *rest != ' ')) continue;
    std::string own = fmt::format("{:08x}", start + shift);
    if (uint64_t stop = 0; *rest == '-') {
      rest = std::from_chars(rest + 1, end, stop, 16).ptr;
      own += fmt::format("-{:08x}", stop + shift);
    }
    text.replace(line, rest - &text[line], own);
  }
  return text;
}

void OwnEffects::take(const Listing& listing) const {
  const std::string text = listing.is_auxiliary
                               ? read_file(fmt::format("/proc/{}/auxv", thread_.leader().tid()))
                               : own_lines(listing.lines);
  std::string_view rest = std::string_view(text).substr(std::min(listing.skipped, text.size()));
  for_each_output(thread_, 0, std::ssize(rest), [&](const Span& span) {
    const size_t size = std::min(span.filled, rest.size());
    if (!thread_.leader().memory().write(span.address, rest.data(), size)) {
      throw Divergence{Divergence::Cause::Output, 0};
    }
    rest.remove_prefix(size);
  });
}

void OwnEffects::take(const StandIn& stand_in) const {
  constexpr size_t kRemembered = 16384;  // more than a channel holds
  GuestProcess& process = *Guest::of(thread_).process;
  if (process.sent_pointers.size() > kRemembered) {
    process.older_pointers = std::exchange(process.sent_pointers, {});
  }
  const uint64_t address = thread_.args()[kDataArgument] + stand_in.index * sizeof(uint64_t);
  process.sent_pointers[stand_in.word] =
      thread_.leader().memory().get<uint64_t>(address).value_or(0);
}

void OwnEffects::take(const Pointers& pointers) const {
  const GuestProcess& process = *Guest::of(thread_).process;
  const auto own_word = [&](size_t index, uint64_t word) {
    if (pointers.kind == Pointers::Kind::StandIns) {
      for (const auto* known : {&process.sent_pointers, &process.older_pointers}) {
        if (const auto found = known->find(word); found != known->end()) return found->second;
      }
      return word;
    }
    const size_t offset = index * sizeof word % sizeof(signalfd_siginfo);
    const bool is_cookie =
        pointers.kind == Pointers::Kind::Cookies || offset == offsetof(signalfd_siginfo, ssi_ptr);
    return is_cookie ? session_.dialect().own_word(word) : word;
  };
  const Memory memory = thread_.leader().memory();
  for_each_output(thread_, 0, pointers.result, [&](const Span& span) {
    std::vector<uint64_t> words(std::min<uint64_t>(span.filled, 1 << 20) / sizeof(uint64_t));
    const size_t size = words.size() * sizeof(uint64_t);
    if (!memory.read(span.address, words.data(), size)) return;
    for (size_t index = 0; index < words.size(); ++index)
      words[index] = own_word(index, words[index]);
    memory.write(span.address, words.data(), size);
  });
}

siginfo_t OwnEffects::own_signal(siginfo_t signal) const {
  const auto translate = [&](void*& pointer) {
    pointer =
        reinterpret_cast<void*>(session_.dialect().own_word(reinterpret_cast<uint64_t>(pointer)));
  };
  if (signal.si_code < 0 && signal.si_code != SI_TKILL && signal.si_code != SI_SIGIO) {
    translate(signal.si_value.sival_ptr);
  }
  if (signal.si_signo == SIGSYS && signal.si_code == kBySeccomp) translate(signal.si_call_addr);
  return signal;
}

}  // namespace mvee::remote
