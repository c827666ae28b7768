// Uses each kind of memory, prints its pid and waits for the end of its input. It is linked in
// every way, so that a test can read the variants' maps.
#include <sys/mman.h>

#include "tests/programs/scenario.h"

int main(void) {
  static void* volatile kept[4];
  kept[0] = malloc(100);
  kept[1] = realloc(malloc(1 << 20), 64 << 20);  // mmap, and then mremap
  kept[2] = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  kept[3] = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open("/etc/passwd", O_RDONLY), 0);
  for (size_t index = 0; index < COUNT(kept); ++index) {
    CHECK(kept[index] != NULL && kept[index] != MAP_FAILED);
  }
  warm_up_read_and_write();  // so that rewritten sites and their trampolines are there too
  printf("%d\n", getpid());
  fflush(stdout);
  return getchar() != EOF;
}
