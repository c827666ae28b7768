// Calls that their row describes in full.
#include "ghumvee/handlers/channels.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/spans.h"
#include "ghumvee/handlers/staged_calls.h"
#include "ghumvee/process/parallel.h"
#include "ghumvee/process/peer.h"
#include "replication/cut_writes.h"
#include "replication/epoll.h"

namespace mvee {
namespace {

using replication::EpollTable;

bool copy_span(const Memory& from, uint64_t source, const Memory& to, uint64_t target,
               uint64_t size) {
  std::array<uint8_t, 64 * 1024> chunk;
  for (uint64_t done = 0; done < size; done += chunk.size()) {
    const size_t wanted = std::min<uint64_t>(chunk.size(), size - done);
    const size_t got = from.read_some(source + done, chunk.data(), wanted);
    // A read-only buffer that the kernel could not fill either is no difference.
    if (!to.write(target + done, chunk.data(), got) &&
        from.write(source + done, chunk.data(), got)) {
      return false;
    }
    if (got < wanted) break;
  }
  return true;
}

int64_t run_epoll_ctl(Thread& thread) {
  EpollTable& table = thread.space().block->epoll;
  syscalls::Arguments args = thread.args();
  const Memory leader = thread.leader().memory();
  epoll_event event{};
  if (substitute_epoll_data(table, args, leader, event)) {
    if (event.data.u64 == EpollTable::kFull) return -ENOSPC;
    args[replication::kEpollEventArgument] = thread.leader().runtime().scratch();
    leader.put(thread.leader().runtime().scratch(), event);
  }
  const int64_t result = thread.leader().call(SYS_epoll_ctl, args);
  for (unsigned variant = 0; result == 0 && variant < thread.size(); ++variant) {
    const Memory memory = thread.task(variant).memory();
    remember_epoll_data(table, variant, event.data.u32, thread.args(variant), memory);
  }
  return result;
}

replication::Attempt attempt(Thread& thread, uint64_t number, const syscalls::Arguments& args) {
  Nodes* const nodes = thread.run.nodes;
  const int64_t result = nodes != nullptr ? nodes->run_blocking(thread, number, args)
                                          : thread.leader().run_beside(thread.tasks, number, args);
  return {result, thread.leader().was_disturbed()};
}

}  // namespace

int64_t run_blocking(Thread& thread, uint64_t number, const syscalls::Arguments& args) {
  thread.release_token();
  const Memory memory = thread.leader().memory();
  const int64_t result =
      finish_write(number, args, attempt(thread, number, args), memory,
                   [&](uint64_t plain, const syscalls::Arguments& rest) {
                     thread.space().block->ledger.callers[thread.seat].has_sent_part = 1;
                     return attempt(thread, plain, rest);
                   });
  thread.acquire_token();
  return result;
}

int64_t run_in_leader(Thread& thread, bool may_block) {
  const syscalls::Call& call = thread.call();
  const syscalls::Arguments args = thread.args();
  int64_t result = 0;
  if (replication::registers_epoll_data(call)) {
    result = run_epoll_ctl(thread);
  } else if (const auto send = std::exchange(thread.arrivals[0].send_instead, nullptr)) {
    result = send();
  } else if (!call.may_block && !call.effect) {
    result = thread.leader().run_in_place();
  } else {
    result = run_staged(thread, may_block);
  }
  if (call.number == SYS_openat && result >= 0 &&
      thread.space().thread_mode != ThreadMode::Serial &&
      thread.space().interpreter.contains(thread.leader().registers.pc())) {
    substitute_library(thread, result);
  }
  thread.space().block->descriptors.note_control(call.number, args);
  copy_outputs(thread, result);
  note_new_channel(thread, result);
  restore_pointers(thread, result);
  for (unsigned index = 0; index < args.size(); ++index) {
    if (call.args[index].kind == syscalls::Kind::ClosedDescriptor) {
      forget_descriptors(thread, args[index], args[index]);
    }
  }
  for (unsigned v = 0; replication::returns_epoll_data(call) && v < thread.size(); ++v) {
    const Memory memory = thread.task(v).memory();
    restore_epoll_data(thread.space().block->epoll, v, thread.args(v), result, memory);
  }
  thread.set_result(result);
  return result;
}

void copy_outputs(Thread& thread, int64_t result) {
  if (Nodes* nodes = thread.run.nodes) nodes->filled(thread, result);
  if (thread.size() == 1) return;
  std::vector<Span> sources;
  for_each_output(thread, 0, result, [&](const Span& span) { sources.push_back(span); });
  for (unsigned variant = 1; variant < thread.size() && !sources.empty(); ++variant) {
    size_t index = 0;
    bool copied = true;
    for_each_output(thread, variant, result, [&](const Span& target) {
      copied =
          copied && index < sources.size() &&
          copy_span(thread.leader().memory(), sources[index].address, thread.task(variant).memory(),
                    target.address, std::min(sources[index].filled, target.capacity));
      ++index;
    });
    if (copied && index == sources.size()) continue;
    throw Divergence{Divergence::Cause::Output, variant, {}, thread.call().effect};
  }
}

void run_everywhere(Thread& thread) {
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    Task& task = thread.task(variant);
    task.registers.set_result(task.call(thread.call().number, thread.args(variant)));
    if (task.registers.result() != thread.leader().registers.result()) {
      throw Divergence{Divergence::Cause::Results, variant};
    }
  }
}

}  // namespace mvee
