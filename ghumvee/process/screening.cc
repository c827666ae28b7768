#include "ghumvee/process/screening.h"

#include <sys/syscall.h>

#include <cstring>

#include "ipmon/thread_block.h"
#include "syscalls/abi/numbers.h"

namespace mvee {
namespace {

using Screening = ipmon::ThreadBlock::Screening;

// Threads mostly have the same chain, so a copy that is there already serves.
uint32_t store_chain(replication::FilterChains& chains, const OwnFilter* newest) {
  std::vector<sock_filter> chain;
  for (const OwnFilter* filter = newest; filter != nullptr; filter = filter->previous.get()) {
    chain.push_back({.k = static_cast<uint32_t>(filter->program.size())});
    chain.insert(chain.end(), filter->program.begin(), filter->program.end());
  }
  chain.push_back({});
  const size_t used = std::min<size_t>(chains.used, chains.code.size());
  for (size_t start = 0; start + chain.size() <= used; ++start) {
    if (std::memcmp(&chains.code[start], chain.data(), chain.size() * sizeof chain[0]) == 0) {
      return start;
    }
  }
  if (chain.size() > chains.code.size() - used) return Screening::kNotStored;
  std::ranges::copy(chain, &chains.code[used]);
  chains.used = used + chain.size();
  return used;
}

}  // namespace

void share_screening(Thread& thread) {
  if (!thread.uses_ipmon()) return;
  Screening screening;
  const auto trap = [&](unsigned number) {
    screening.trapped[number / 64] |= uint64_t{1} << number % 64;
  };
  // No token guards the epoll table.
  if (thread.space().is_parallel()) {
    std::ranges::for_each(std::array<unsigned, 4>{SYS_epoll_ctl, syscalls::nr::epoll_wait,
                                                  SYS_epoll_pwait, SYS_epoll_pwait2},
                          trap);
  }
  if (thread.run.settings.scrub_messages) trap(SYS_sendmsg);
  if (thread.own_filter) {
    screening.filtered = thread.own_filter->judged;
    screening.chain = store_chain(thread.space().block->own_filters, thread.own_filter.get());
  }
  for (const auto& task : thread.tasks) {
    screening.vdso = task->runtime().vdso_sites();
    task->memory().put(task->ipmon_block + offsetof(ipmon::ThreadBlock, screening), screening);
  }
}

}  // namespace mvee
