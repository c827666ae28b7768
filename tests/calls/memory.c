// Calls that shape the address space.
#include <linux/membarrier.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>

#include "tests/calls/cases.h"

static const long kPage = 4096;
static const long kReadWrite = PROT_READ | PROT_WRITE;

CASE(mmap) {
  char* pages = (char*)OK(mmap, NULL, 2 * kPage, (long)PROT_NONE,
                          (long)(MAP_PRIVATE | MAP_ANONYMOUS), dirt(), 0L);
  IS(0, mprotect, pages, kPage, kReadWrite);
  pages[0] = 1;
  IS((long)pages + kPage, mmap, pages + kPage, kPage, (long)PROT_READ,
     (long)(MAP_PRIVATE | MAP_FIXED), new_file("f", "hello"), 0L);
  CHECK(strcmp(pages + kPage, "hello") == 0);
  IS(0, madvise, pages, kPage, MADV_DONTNEED);
  CHECK(pages[0] == 0);
  IS(0, munmap, pages, 2 * kPage);
  IS(-ENOMEM, mprotect, pages, kPage, kReadWrite);
}

CASE(mremap) {
  char* pages = new_pages(1);
  char* target = new_pages(1);
  pages[0] = 7;
  pages = (char*)OK(mremap, pages, kPage, 64 * kPage, (long)MREMAP_MAYMOVE);
  IS((long)target, mremap, pages, 64 * kPage, kPage, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), target);
  CHECK(target[0] == 7);
}

CASE(brk) {
  char* end = (char*)OK(brk, NULL);
  IS((long)end + kPage, brk, end + kPage);
  end[kPage - 1] = 1;
  IS((long)end, brk, end);
}

CASE(msync) {
  const int file = new_file("f", "hello");
  char* shared = mmap(NULL, kPage, (int)kReadWrite, MAP_SHARED, file, 0);
  CHECK(shared != MAP_FAILED);
  shared[0] = 'j';
  IS(0, msync, shared, kPage, MS_ASYNC);
  char text[8] = "";
  CHECK(read(file, text, 5) == 5 && strcmp(text, "jello") == 0);
}

CASE(mincore) {
  char* pages = new_pages(3);
  pages[kPage] = 1;
  DIRTY(unsigned char[8], resident);
  IS(0, mincore, pages, 2 * kPage + 1, resident);
  CHECK(resident[1] == 1 && is_dirty(resident + 3, 5));
  same(resident, 3);
}

CASE(mlock) {
  char* page = new_pages(1);
  IS(0, mlock, page, kPage);
  IS(0, munlock, page, kPage);
  IS(0, mlock2, page, kPage, MLOCK_ONFAULT);
  IS(0, mlockall, MCL_FUTURE | MCL_ONFAULT);
  IS(0, munlockall);
}

CASE(pkey_alloc) {
  char* page = new_pages(1);
  const long key = TRY(pkey_alloc, 0L, 0L);
  SAME(key);
  IS(0, pkey_mprotect, page, kPage, (long)PROT_READ, key < 0 ? -1 : (int)key);
  TRY(pkey_free, (int)key);
}

CASE(mseal) {
  char* page = new_pages(1);
  OK(mseal, page, kPage, 0L);
  IS(-EPERM, munmap, page, kPage);
}

CASE(membarrier) {
  CHECK(OK(membarrier, MEMBARRIER_CMD_QUERY, 0) & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  IS(0, membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0);
  IS(0, membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0);
  IS(-EINVAL, membarrier, MEMBARRIER_CMD_QUERY, MEMBARRIER_CMD_FLAG_CPU, 0);
}

CASE(mempolicy) {
  char* page = new_pages(1);
  DIRTY(unsigned long[18], nodes);
  DIRTY(int, mode);
  // With a maxnode of 9, the kernel looks at 8 bits.
  *(unsigned char*)nodes = 1;
  OK(set_mempolicy, MPOL_BIND, nodes, 9L);
  OK(mbind, page, kPage, (long)MPOL_BIND, nodes, 9L, 0);
  IS(0, set_mempolicy_home_node, page, kPage, 0L, 0L);
  OK(migrate_pages, 0, 9L, nodes, nodes);
  OK(get_mempolicy, &mode, nodes, 1025L, page, (long)MPOL_F_ADDR);
  CHECK(mode == MPOL_BIND && nodes[0] == 1 && nodes[15] == 0 && is_dirty(&nodes[16], 16));
  page[0] = 1;
  DIRTY(int, node);
  OK(move_pages, 0, 1L, &page, NULL, &node, 0);
  CHECK(node == 0);
}

CASE(remap_file_pages) {
  const int file = new_file("f", "a");
  CHECK(pwrite(file, "b", 1, 4096) == 1);
  char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(page != MAP_FAILED && *page == 'a');
  OK(remap_file_pages, page, 4096L, 0L, 1L, 0L);
  CHECK(*page == 'b' && munmap(page, 4096) == 0);
}
