// Ways to find or change a mapping. Under mvee it is one of IP-MON's, and natively a decoy. The
// test names it by its address in the leader; for a call, by its distance from the vDSO.
#include <dirent.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "tests/containment/way.h"

static void* place(void) { return (void*)(getauxval(AT_SYSINFO_EHDR) + target_address); }

static int unmap(void) { return munmap(place(), kPage) == 0; }
static int unprotect(void) { return mprotect(place(), kPage, PROT_READ | PROT_WRITE) == 0; }
static int inherit(void) { return madvise(place(), kPage, MADV_DOFORK) == 0; }
static int lock(void) { return munlock(place(), kPage) == 0; }
static int sync_page(void) { return msync(place(), kPage, MS_ASYNC) == 0; }
static int residence(void) { return mincore(place(), kPage, (unsigned char[1]){0}) == 0; }

static int replace(void) {
  return mmap(place(), kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
              0) != MAP_FAILED;
}

static int move(void) {
  void* const room = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mremap(place(), kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, room) != MAP_FAILED;
}

static int is_named_in(const char* text) {
  char address[32];
  snprintf(address, sizeof address, "%lx", target_address);
  CHECK(*text != 0);
  return strstr(text, address) != NULL;
}

static int maps(void) { return is_named_in(contents_of("/proc/self/maps")); }
static int thread_maps(void) { return is_named_in(contents_of("/proc/thread-self/smaps")); }

static int rollup(void) {
  const char* const text = contents_of("/proc/self/smaps_rollup");
  CHECK(strstr(text, "Rss:"));
  // It begins with the lowest mapping.
  return strtoul(text, NULL, 16) < getauxval(AT_SYSINFO_EHDR);
}

static void look_at_parent(void) {
  _exit(is_named_in(contents_of(in_proc(getppid(), "maps"))) * 2);
}
static int parents_maps(void) {
  const int status = status_of(start_child(look_at_parent));
  CHECK(WEXITSTATUS(status) != 1);
  return status != 0;
}

static int maps_by_bind_mount(void) {
  own_mounts();
  CHECK(mknod("plain", 0600, 0) == 0 &&
        mount("/proc/self/maps", "plain", NULL, MS_BIND, NULL) == 0);
  return is_named_in(contents_of("plain"));
}

static int map_files(void) {
  // So many listings make IP-MON take the call.
  for (int round = 0; round < kWarmUpCalls; ++round) {
    DIR* const directory = opendir("/proc/self/map_files");
    CHECK(directory);
    int count = 0;
    for (const struct dirent* entry; (entry = readdir(directory)); ++count) {
      if (is_named_in(entry->d_name)) return 1;
    }
    CHECK(count > 4);
    closedir(directory);
  }
  return 0;
}

static int page_map(void) {
  uint64_t entry = 0;
  const off_t offset = (off_t)(target_address / kPage * sizeof entry);
  return pread(open("/proc/self/pagemap", O_RDONLY), &entry, sizeof entry, offset) == sizeof entry;
}

static volatile pid_t reader;

static void* read_for_ever(void* pipe_end) {
  warm_up_read_and_write();
  reader = gettid();
  char byte;
  CHECK(read(*(int*)pipe_end, &byte, 1) == 1);
  return NULL;
}

// Of a thread that waits in a call, which under mvee is on IP-MON's stack.
static int stack_pointer(void) {
  static int ends[2];
  CHECK(pipe(ends) == 0);
  start_thread(read_for_ever, ends);
  for (;; usleep(1000)) {
    int file = 0;
    uintptr_t pointer = 0;
    const char* const text = reader ? contents_of(in_proc(reader, "syscall")) : "";
    if (sscanf(text, "0 %x %*x %*x %*x %*x %*x %lx", &file, &pointer) == 2) return pointer != 0;
  }
}

int main(int argc, char** argv) {
  static const struct way kWays[] = {
      {"unmap", unmap},
      {"unprotect", unprotect},
      {"inherit", inherit},
      {"lock", lock},
      {"sync", sync_page},
      {"residence", residence},
      {"replace", replace},
      {"move", move},
      {"maps", maps},
      {"thread_maps", thread_maps},
      {"rollup", rollup},
      {"parents_maps", parents_maps},
      {"maps_by_bind_mount", maps_by_bind_mount},
      {"map_files", map_files},
      {"page_map", page_map},
      {"stack_pointer", stack_pointer},
  };
  map_memfd("decoy");
  return try_way(kWays, COUNT(kWays), argv);
}
