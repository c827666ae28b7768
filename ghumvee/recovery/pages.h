// Which pages a process has of its own, as opposed to a file's pages and untouched ones.
//
// After a fork both sides share each such page until one of them writes to it. So a page that is
// still shared is as it was, and no soft-dirty bits are needed to find what has changed.
#pragma once

#include <sys/types.h>

#include <vector>

#include "replication/address_map.h"

namespace mvee {

struct OwnPages {
  struct Page {
    uint64_t address;
    bool is_shared;
  };
  std::vector<Page> pages;  // ascending
  // Before Linux 6.7 the kernel's page of zeros looks like a shared page of the process's own.
  bool may_hold_zero_page = false;
};

// `ranges` are ascending. Throws Unusable.
OwnPages find_own_pages(pid_t pid, const std::vector<replication::Range>& ranges);

// Whether the kernel may share pages merely because they are equal.
bool merges_equal_pages();

}  // namespace mvee
