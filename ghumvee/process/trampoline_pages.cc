#include "ghumvee/process/trampoline_pages.h"

#include <sys/mman.h>
#include <sys/syscall.h>

namespace mvee {

using replication::kFreshMapping;
using replication::kPageSize;

TrampolinePage* find_trampoline_page(Thread& thread, uint64_t site) {
  std::vector<TrampolinePage>& pages = thread.space().trampoline_pages;
  for (TrampolinePage& page : pages) {
    bool suits = page.used + kLargestTrampoline <= kPageSize;
    for (unsigned v = 0; suits && v < thread.size(); ++v) {
      suits = page.address[v] - thread.run.translate(site, v) + kJumpReach < 2 * kJumpReach;
    }
    if (suits) return &page;
  }
  for (uint64_t distance = kJumpReach / 2; distance < kJumpReach; distance += kJumpReach / 64) {
    TrampolinePage page;
    unsigned mapped = 0;
    for (; mapped < thread.size(); ++mapped) {
      // Even beside an image that cannot be moved, no two variants get the same page.
      const bool is_fixed = !thread.run.variants[0].map.contains(site);
      page.address[mapped] = replication::align_down(thread.run.translate(site, mapped)) +
                             distance + (is_fixed ? mapped * kPageSize : 0);
      const syscalls::Arguments args{page.address[mapped], kPageSize, PROT_READ | PROT_EXEC,
                                     kFreshMapping};
      if (thread.task(mapped).call(SYS_mmap, args) < 0) break;
    }
    if (mapped == thread.size()) return &pages.emplace_back(page);
    while (mapped-- > 0) thread.task(mapped).call(SYS_munmap, {page.address[mapped], kPageSize});
  }
  return nullptr;
}

}  // namespace mvee
